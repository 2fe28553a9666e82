"""What `detect` and `evaluate` do to a folder that holds other files."""

import json
import shutil

import pytest
from support import Difference, run

from scdjax.data.layouts import find_files
from scdjax.images.sizing import Sizing
from scdjax.output_folder import RECORD, OutputFolder
from scdjax.weights.model import Model

MODEL = Model(Difference(), {}, Sizing("resize", 64), threshold=0.3)


@pytest.fixture(autouse=True)
def by_pixels(monkeypatch):
    monkeypatch.setattr("scdjax.inference.loading.default_model", lambda: MODEL)


@pytest.fixture
def detect(tmp_path):
    return lambda *words: run("detect", *words, "--no-align", "-o", tmp_path / "out")


def files(folder):
    return {path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file()} - {RECORD}


@pytest.mark.parametrize(
    ("name", "status"), [("mask.png", 1), ("report.csv", 1), ("valid.png", 0), ("flow.npy", 0), ("notes.txt", 0)]
)
def test_a_users_file_is_never_touched(name, status, detect, photos, tmp_path, capsys):
    (mine := tmp_path / "out" / name).parent.mkdir()
    mine.write_text("mine")
    for _ in range(2):
        assert detect(photos / "t0/00000000.png", photos / "t1/00000000.png") == status
    assert mine.read_text() == "mine" and (str(mine) in capsys.readouterr().err) == bool(status)


def test_a_result_that_the_user_has_corrected_is_theirs(detect, photos, tmp_path):
    pair = photos / "t0/00000000.png", photos / "t1/00000000.png"
    assert detect(*pair) == 0
    corrected = shutil.copy(photos / "mask/00000000.png", tmp_path / "out/mask.png").read_bytes()
    assert detect(*pair) == 1 and (tmp_path / "out/mask.png").read_bytes() == corrected


def test_a_second_run_leaves_only_its_own_results(detect, photos, tmp_path):
    data = shutil.copytree(photos, tmp_path / "data")
    assert detect(data / "t0", data / "t1") == 0
    (tmp_path / "out/00000001/notes.txt").write_text("mine")
    (data / "t1/00000001.png").write_text("broken")
    for path in data.glob("t?/0000000[3-9].png"):
        path.unlink()
    assert detect(data / "t0", data / "t1") == 1
    names = ("mask.png", "probability.png", "overlay.png", "objects.json")
    results = {f"0000000{i}/{name}" for i in (0, 2) for name in names}
    page_files = {f"report_files/{name}" for name in files(tmp_path / "out/report_files")}
    assert files(tmp_path / "out") - page_files == results | {"report.html", "report.csv", "00000001/notes.txt"}
    assert sum("-before." in name for name in page_files) == 2
    assert not (tmp_path / "out/00000003").exists()


def test_a_record_cannot_reach_outside_its_folder(detect, photos, tmp_path):
    pair = photos / "t0/00000000.png", photos / "t1/00000000.png"
    detect(*pair)
    name, digest = json.loads((tmp_path / "out" / RECORD).read_text().splitlines()[0])
    outside = shutil.copy(tmp_path / "out" / name, tmp_path / "outside")
    with (tmp_path / "out" / RECORD).open("a") as record:
        record.writelines(json.dumps([path, digest]) + "\n" for path in ("../outside", str(outside)))
    assert detect(*pair) == 0 and outside.exists()


def test_results_among_the_photos_are_not_taken_for_photos(photos, tmp_path):
    data = shutil.copytree(photos, tmp_path / "data")
    for _ in range(2):
        assert run("detect", data / "t0", data / "t1", "--no-align", "-o", data / "t1/out") == 0


def test_evaluate_keeps_a_users_report(photos, tmp_path):
    (tmp_path / "report.csv").write_text("mine")
    assert run("evaluate", "--data", photos, "-o", tmp_path) == 1 and files(tmp_path) == {"report.csv"}


def test_a_photo_that_went_away_is_named_and_its_old_results_go(detect, photos, tmp_path, capsys):
    data = shutil.copytree(photos, tmp_path / "data")
    assert detect(data / "t0", data / "t1") == 0
    for path in (gone := [data / "t1/00000001.png", data / "t0/00000002.png"]):
        path.unlink()
    assert detect(data / "t0", data / "t1") == 1
    out, err = capsys.readouterr()
    assert "8 of 10 pairs" in out and all(f"{path} does not exist" in err for path in gone)
    assert len(list(tmp_path.glob("out/*/mask.png"))) == 8


def test_results_beside_a_pair_neither_hide_it_nor_label_it(photos, tmp_path):
    for site in ("gate", "yard"):
        (tmp_path / site).mkdir()
        for time, name in (("t0", "before"), ("t1", "after")):
            shutil.copy(photos / time / "00000000.png", tmp_path / site / f"{name}.png")
    OutputFolder(tmp_path / "gate").write("mask.png", (photos / "mask/00000000.png").read_bytes())
    assert {pair.name: pair.mask for pair in find_files(tmp_path)} == {"gate": None, "yard": None}
    corrected = shutil.copy(photos / "mask/00000001.png", tmp_path / "gate/mask.png")
    assert find_files(tmp_path)[0].mask == corrected


def test_evaluate_leaves_the_masks_of_detect(detect, photos, tmp_path):
    pair = photos / "t0/00000000.png", photos / "t1/00000000.png"
    assert detect(*pair) == 0
    assert run("evaluate", "--data", photos, "--no-align", "-o", tmp_path / "out") == 0
    assert (tmp_path / "out/mask.png").exists() and detect(*pair) == 0
