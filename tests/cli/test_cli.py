import csv
import json
import shutil
import subprocess
import sys

import numpy as np
import pytest
from PIL import Image
from support import run, save, write_pairs

from scdjax.synthetic.scenes import scene


def test_help_does_not_import_jax():
    code = "import sys; from scdjax.cli.main import _parser; _parser().format_help(); sys.exit('jax' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--config=dsp", "--config.bach_size=4"], "Did you mean batch_size?"),
        (["--config=configs/dsp.py", "--config.encoder", "resnet18"], "Did you mean model.encoder?"),
        (["--config=dsp", "--config.steps=many"], "steps cannot be 'many'"),
        (["--config=dsp", "--config.parallel=ddp"], "jit, pmap"),
        (["--config=dsp", "--config.data.fold=7"], "between 0 and 4"),
        (["--config=dsp", "--config.model.encoder=vit"], "resnet18, resnet34, resnet50"),
        (["--config=dsp", "--config.model.encoder=resnet18", "--config.data.path=nowhere"], "nowhere does not exist"),
        (["--config=dps"], "barlow_twins"),
        (["--config=fewshot", "--config.model.width=1"], "model.width is 1"),
        (["--config=fewshot", "--config.loss.dice=-5"], "loss.dice is -5"),
        (["--config=fewshot", "--config.loss.margin=nan"], "loss.margin is nan"),
        (["--config=sacd", "--config.loss.levels=0,-1,0,1"], "loss.levels is"),
        (["--config=dsp", "--config.optimizer.learning_rate=0"], "optimizer.learning_rate is 0"),
        (["--config=dsp", "--config.data.path="], "data.path is empty"),
        (["--config=dsp", "--config.data.bands=4,3"], "data.bands is"),
    ],
)
def test_mistakes_end_with_a_message_and_leave_the_folder_free(words, message, tmp_path, capsys):
    assert run("train", "--workdir", tmp_path, *words) == 1
    assert message in capsys.readouterr().err and not (tmp_path / "config.json").exists()


@pytest.mark.parametrize(("body", "message"), [("load('dsp')", "NameError"), ("return {}", "must return a ConfigDict")])
def test_a_faulty_config_file_is_named(body, message, tmp_path, capsys):
    (tmp_path / "mine.py").write_text(f"def get_config(): {body}")
    assert run("train", "--workdir", tmp_path, "--config", tmp_path / "mine.py") == 1
    assert message in capsys.readouterr().err


def test_a_cut_entry_in_the_compilation_cache_is_replaced(tmp_path, monkeypatch):
    monkeypatch.setenv("SCDJAX_CACHE", str(tmp_path))
    code = (
        "import jax, scdjax; scdjax.configure_process()\n"
        "jax.config.update('jax_persistent_cache_min_compile_time_secs', 0); print(jax.jit(lambda x: x + 1)(1))"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
    (entry,) = tmp_path.glob("compiled/*-cache")
    entry.write_bytes(cut := entry.read_bytes()[:100])
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert (done.stdout, done.stderr) == ("2\n", "") and len(entry.read_bytes()) > len(cut)


def test_detect_refuses_inverted_labels_and_evaluate_takes_partial_ones(finetuned, tmp_path, capsys):
    data = write_pairs(tmp_path / "data", "abc", invert=True)
    (data / "mask/c.png").unlink()
    words = ["--model", finetuned, "--no-align", "--labels", data / "mask", "-o", tmp_path / "out"]
    assert run("detect", data / "t0", data / "t1", *words) == 1 and "inverted" in capsys.readouterr().err
    assert run("evaluate", finetuned, "--data", data, "--split=all", "--mask=black", "--no-align", "--json") == 0
    assert json.loads(capsys.readouterr().out)["pairs"] == 2


def test_evaluate_prints_the_scores_of_the_masks_that_detect_writes(finetuned, photos, tmp_path, capsys):
    options = ["--no-align", "--threshold", 0.499]
    assert run("detect", photos / "t0", photos / "t1", "--model", finetuned, "-o", tmp_path, *options) == 0
    found, true = (
        np.stack([np.asarray(Image.open(path)) > 0 for path in sorted(paths)])
        for paths in (tmp_path.glob("*/mask.png"), photos.glob("mask/*"))
    )
    assert 0 < found.mean() < 1
    capsys.readouterr()
    scores = []
    for batch in (1, 3):
        assert (
            run("evaluate", finetuned, "--data", photos, "--split", "all", "--json", "--batch-size", batch, *options)
            == 0
        )
        scores.append(json.loads(capsys.readouterr().out))
    hits = (found & true).sum((1, 2))
    expected = {
        "pairs": 10,
        "f1": np.mean(2 * hits / (found.sum((1, 2)) + true.sum((1, 2)))),
        "f1_pooled": 2 * hits.sum() / (found.sum() + true.sum()),
        "precision": hits.sum() / found.sum(),
        "recall": hits.sum() / true.sum(),
        "miou": (hits.sum() / (found | true).sum() + (~found & ~true).sum() / (~found | ~true).sum()) / 2,
    }
    for each in scores:
        assert {key: each[key] for key in expected} == pytest.approx(expected, abs=1e-4)
    assert run("evaluate", finetuned / "model.safetensors", "--data", photos, "--json", "--no-align") == 0
    assert json.loads(capsys.readouterr().out)["pairs"] == 2


def test_a_folder_goes_on_past_a_bad_file_and_names_stay_text(finetuned, tmp_path, capsys):
    names = ["=SUM(1)", "<img src=x onerror=alert(1)>", "cut", "größe 1"]
    for seed, name in enumerate(names):
        for time, image in zip("ab", scene(seed, 64), strict=False):
            save(tmp_path / time / f"{name}.png", image)
    (tmp_path / "b/cut.png").write_bytes((tmp_path / "b/cut.png").read_bytes()[:500])
    out = tmp_path / "out"
    assert run("detect", tmp_path / "a", tmp_path / "b", "--model", finetuned, "-o", out, "--no-align") == 1
    assert "cut.png" in capsys.readouterr().err and len(list(out.glob("*/overlay.png"))) == 3
    page = (out / "report.html").read_text()
    assert "<img src=x" not in page and "&lt;img src=x" in page
    rows = list(csv.DictReader((out / "report.csv").read_text().splitlines()))
    assert {row["name"] for row in rows} == {"'=SUM(1)", *names[1:]} and rows[0]["fault"]
    changed = [float(row["changed"]) for row in rows[1:]]
    assert changed == sorted(changed, reverse=True)


def test_detect_overwrites_no_input_and_no_run(finetuned, photos, tmp_path, capsys):
    before = shutil.copy(photos / "t0/00000000.png", tmp_path / "overlay.png")
    assert run("detect", before, photos / "t1/00000000.png", "--model", finetuned, "-o", tmp_path) == 1
    assert "would overwrite the input" in capsys.readouterr().err
    assert run("detect", before, before, "--model", finetuned, "-o", finetuned) == 1
    assert before.read_bytes() == (photos / "t0/00000000.png").read_bytes()
