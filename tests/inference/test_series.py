"""Many photos of one place, and one photo against a folder."""

import csv
import gc
import io
import json
import tracemalloc

import cv2
import jax
import numpy as np
import pytest
import rasterio
from flax import nnx
from PIL import ExifTags, Image
from support import SHARED, Difference, run, save

import scdjax
from scdjax.features import reuse
from scdjax.images.sizing import Sizing
from scdjax.inference.series.order import shots_of
from scdjax.synthetic.scenes import scene
from scdjax.weights.model import Model
from scdjax.weights.shipped import default_model

GROUND = scene(2, 160).before
MODEL = Model(Difference(), {}, Sizing("resize", 160), threshold=0.12)
BAG, CRATE = [20, 110, 24, 20], [110, 120, 30, 24]
BOTH_WAYS = pytest.mark.parametrize("against", ["first", "previous"])


@pytest.fixture(autouse=True)
def by_pixels(monkeypatch):
    monkeypatch.setattr("scdjax.inference.loading.default_model", lambda: MODEL)


@pytest.fixture(scope="module")
def in_place():
    return scdjax.load(MODEL, align=False)


def photo(*things):
    """`things` are boxes, each with its colour."""
    pixels = GROUND.copy()
    for (x, y, width, height), colour in things:
        pixels[y : y + height, x : x + width] = colour
    return pixels


def day(count=9):
    """A bag lies in photos 3 to 7, a crate is gone from 6 on, and someone walks by in each."""
    return [
        photo(
            *[(BAG, (255, 0, 255))] * (3 <= number <= 7),
            *[(CRATE, (0, 255, 255))] * (number < 6),
            ([14 * number, 60, 18, 40], (255, 255, 0)),
        )
        for number in range(1, count + 1)
    ]


def folder_of(root, photos):
    for number, pixels in enumerate(photos, 1):
        save(root / f"p{number}.png", pixels)
    return root


def brief(events):
    return [(each.kind, each.first, each.last, list(each.bbox)) for each in events]


@BOTH_WAYS
def test_the_command_keeps_what_stays(against, tmp_path, capsys):
    folder, out = folder_of(tmp_path / "in", day(10)), tmp_path / "out"
    assert run("series", folder, "-o", out, "--against", against, "--persist", 3, "--no-align") == 0
    events = json.loads((out / "events.json").read_text())
    assert [(e["kind"], e["first"], e["last"], e["bbox"]) for e in events] == [
        ("appeared", "p3", "p7", BAG),
        ("vanished", "p6", "p10", CRATE),
    ]
    assert events[0].keys() == {"bbox", "area", "score", "kind", "polygon", "first", "last"}
    rows = list(csv.DictReader((out / "timeline.csv").read_text().splitlines()))
    assert "".join(row["events"] for row in rows) == "0011122111" and len(list(out.glob("aligned/*.jpg"))) == 10
    assert "passers-by in p1" in capsys.readouterr().out


@BOTH_WAYS
def test_without_persist_a_passer_by_is_an_event_in_each_photo(against, in_place):
    events = scdjax.series(day()[:5], in_place, against=against).events
    walking = [(each.first, each.last) for each in events if each.kind == "appeared" and each.bbox.y == 60]
    assert walking[-2:] == [("3", "3"), ("4", "4")]


@BOTH_WAYS
def test_a_thing_is_told_from_others_at_its_place(against, in_place):
    bag, cover = (BAG, (255, 0, 255)), ([14, 100, 40, 40], (0, 255, 0))
    hidden_once = [[], [bag], [bag], [bag], [cover], [bag], [], [bag], [bag], [bag], []]
    events = scdjax.series([photo(*each) for each in hidden_once], in_place, against=against, persist=3).events
    assert brief(events) == [("appeared", "1", "5", BAG), ("appeared", "7", "9", BAG)]
    queue = [photo(), *(photo((BAG, colour)) for colour in ((255, 0, 0), (0, 255, 0), (0, 0, 255), (255, 255, 0)))]
    assert not scdjax.series(queue, in_place, against=against, persist=2).events


@BOTH_WAYS
def test_a_bag_is_not_lost_with_the_one_who_stood_against_it(against, in_place):
    bag, owner = (BAG, (255, 0, 255)), ([44, 90, 20, 50], (0, 255, 0))
    photos = [photo(), *[photo(bag, owner)] * 4, photo(bag), photo(bag), photo()]
    events = scdjax.series(photos, in_place, against=against, persist=3).events
    assert [(each.first, each.last, each.bbox.height) for each in events] == [("1", "4", 50), ("1", "6", 20)]


def test_slow_drift_is_change_only_against_the_first(in_place):
    photos = [GROUND.copy() for _ in range(12)]
    for number, pixels in enumerate(photos):
        pixels[100:150, 20:80] = cv2.add(pixels[100:150, 20:80], (6.0 * number,) * 3)
    assert scdjax.series(photos, in_place).events and not scdjax.series(photos, in_place, against="previous").events


def test_ignore_and_min_area_hold_in_a_series(tmp_path):
    folder, ignored = folder_of(tmp_path / "in", day()), np.zeros((160, 160), bool)
    ignored[115:, 100:] = True
    command = "series", folder, "-o", folder / "out", "--persist", 3, "--no-align"
    for options, boxes in ((["--min-area", 481], [CRATE]), (["--ignore", save(folder / "skip.png", ignored)], [BAG])):
        assert run(*command, *options) == 0
        assert [each["bbox"] for each in json.loads((folder / "out/events.json").read_text())] == boxes


def spoiled(pixels):
    noise = np.random.default_rng(0).integers(12, size=pixels.shape, dtype=np.uint8)
    return {"black": noise, "fogged": pixels // 6 + 170, "another place": scene(7, 160).before[::-1].copy()}


@pytest.mark.parametrize("place", [0, 4])
@pytest.mark.parametrize("fault", ["black", "fogged", "another place", "no readable image"])
def test_a_bad_photo_is_named_and_passed_over(fault, place, tmp_path, in_place, caplog):
    photos = day()
    photos.insert(place, spoiled(photos[place]).get(fault, GROUND))
    bad = folder_of(tmp_path, photos) / f"p{place + 1}.png"
    if fault == "no readable image":
        bad.write_bytes(bad.read_bytes()[:300])
    found = scdjax.series(tmp_path, in_place, persist=3)
    assert [(each.name, fault in each.passed_over) for each in found.photos if each.passed_over] == [(bad.stem, True)]
    assert brief(found.events)[0] == ("appeared", "p3" if place else "p4", "p8", BAG) and bad.stem in caplog.text


def test_a_series_may_begin_with_a_night_or_show_a_plain_ground(in_place):
    found = scdjax.series([spoiled(GROUND)["black"]] * 7 + day(), in_place, persist=3)
    assert found.reference == "7" and len(found.events) == 2
    plain = np.full_like(GROUND, 200)
    laden = cv2.rectangle(plain.copy(), BAG, (0, 0, 0), -1)
    assert brief(scdjax.series([plain, laden, laden, plain], in_place).events) == [("appeared", "1", "2", BAG)]


@pytest.fixture
def encoded(monkeypatch):
    """The number of images that pass through the backbone of a network that is split."""
    counts, split = [], reuse.SplitNetwork.__init__

    def counting(self, compiled):
        split(self, compiled)
        encode = self.encode
        self.encode = lambda images: counts.append(len(images)) or encode(images)

    monkeypatch.setattr(reuse.SplitNetwork, "__init__", counting)
    return counts


@BOTH_WAYS
def test_a_nudged_camera_and_other_sizes_are_aligned_and_each_photo_is_encoded_once(against, untrained, encoded):
    wide = cv2.resize(scene(2, 256).before, (288, 256))
    laden = cv2.circle(wide.copy(), (110, 180), 36, (255, 0, 255), -1)
    photos = [wide[:, :256], laden[:, 12:268], cv2.resize(laden[:, 12:268], (320, 320))]
    aligned = []
    found = scdjax.series(photos, untrained, against=against, on_photo=lambda _, pixels, __: aligned.append(pixels))
    (event,) = found.events
    assert (event.first, event.last) == ("1", "2") and event.bbox[:2] == pytest.approx((74, 144), abs=6)
    assert all(np.abs(each[:, 16:] - laden[:, 16:256].astype(int)).mean() < 4 for each in aligned[1:])
    assert sum(encoded) == 3


def test_the_default_network_encodes_nothing_once_it_is_given_the_features(monkeypatch):
    network, image = default_model().network, jax.ShapeDtypeStruct((1, 32, 32, 3), np.uint8)
    assert reuse.SplitNetwork.can_split(network)
    levels = zip(network.backbone.widths, network.backbone.strides, strict=True)
    pyramid = [jax.ShapeDtypeStruct((1, 32 // step, 32 // step, width), np.float32) for width, step in levels]
    monkeypatch.setattr(type(network.backbone), "__call__", lambda *_: pytest.fail("A photo was encoded again."))

    def compare(*given):
        return reuse._predict_given(nnx.clone(network), *given, np.float32).probability

    inputs = image, image, jax.ShapeDtypeStruct((1, 32, 32), bool)
    assert jax.eval_shape(compare, inputs, (pyramid, pyramid)).shape == (1, 32, 32)


def test_one_photo_against_a_folder_is_encoded_once_and_gives_what_a_pair_gives(
    untrained, encoded, tmp_path, monkeypatch
):
    monkeypatch.setattr("scdjax.inference.loading.default_model", lambda: untrained.model)
    folder = folder_of(tmp_path / "in", [cv2.resize(each, (256, 256)) for each in day(4)])
    assert run("detect", folder / "p1.png", folder, "--no-align", "-o", tmp_path / "out") == 0
    alone = untrained.detect(folder / "p1.png", folder / "p4.png").probability
    assert np.abs(cv2.imread(str(tmp_path / "out/p4/probability.png"), 0) - 255 * alone).max() < 1 < 255 * alone.max()
    assert sum(encoded) == 4 and not (tmp_path / "out/p1").exists()


@BOTH_WAYS
def test_memory_does_not_grow_with_the_photos(against, tmp_path, in_place):
    held = []

    def measure(line, pixels, result):
        if line.name in ("p10", "p40"):
            gc.collect()
            held.append(tracemalloc.get_traced_memory()[0])

    folder = folder_of(tmp_path, day(10) * 4)
    tracemalloc.start()
    try:
        scdjax.series(folder, in_place, against=against, persist=3, on_photo=measure)
    finally:
        tracemalloc.stop()
    assert held[1] - held[0] < 2 * GROUND.nbytes


def timed(path, time=None, zone=None, form="2024:05:01 {}:00"):
    tags = (exif := Image.Exif()).get_ifd(ExifTags.IFD.Exif)
    if time:
        tags[ExifTags.Base.DateTimeOriginal] = form.format(time)
    if zone:
        tags[ExifTags.Base.OffsetTimeOriginal] = zone
    save(path, GROUND[:8, :8], exif=exif)


def test_photos_are_ordered_by_time_and_else_by_the_numbers_in_their_names(tmp_path, caplog):
    for name in ("x10", "X9", "x1"):
        timed(tmp_path / f"names/{name}.jpg")
    assert [shot.name for shot in shots_of(tmp_path / "names")] == ["x1", "X9", "x10"] and not caplog.text
    for name, time in {"a1": "12:00", "a2": None, "a3": "09:30", "a10": "09:00", "a4": "09:00"}.items():
        timed(tmp_path / f"times/{name}.jpg", time)
    assert [shot.name for shot in shots_of(tmp_path / "times")] == ["a4", "a10", "a3", "a1", "a2"]
    assert "1 of the 5 photos have no EXIF time" in caplog.text and "a2" in caplog.text


def test_times_are_read_however_they_are_written_and_zones_count_if_all_have_one(tmp_path, caplog):
    forms = {"a": "2024/05/01 {}:00", "b": "2024-05-01T{}Z", "c": "2024:05:01 {}:00\0", "d": "0000:00:00 {}:00"}
    for (name, form), time in zip(forms.items(), ("12:00", "11:00", "10:00", "00:00"), strict=True):
        timed(tmp_path / f"forms/{name}.jpg", time, form=form)
    assert [shot.name for shot in shots_of(tmp_path / "forms")] == ["c", "d", "b", "a"]
    assert "not that of their names" in caplog.text
    timed(tmp_path / "zones/a.jpg", "02:10", "+01:00")
    timed(tmp_path / "zones/b.jpg", "02:50", "+02:00")
    assert [(shot.name, shot.time.minute) for shot in shots_of(tmp_path / "zones")] == [("b", 50), ("a", 10)]
    timed(tmp_path / "zones/c.jpg", "02:30")
    assert [shot.name for shot in shots_of(tmp_path / "zones")] == ["a", "c", "b"]


def test_files_that_are_not_in_the_series_are_named(tmp_path, caplog):
    folder = folder_of(tmp_path, day(2))
    folder_of(folder / "thumbs", day(2))
    for name in ("p3.dng", "p1.xmp", "Thumbs.db", "skip.json"):
        (folder / name).touch()
    assert len(shots_of(folder, [folder / "skip.json"])) == 2
    assert caplog.messages == [
        f"Passed over 3 files that are not in the series: {folder}/p3.dng, {folder}/thumbs/ (2 files)"
    ]


def test_a_name_that_the_terminal_cannot_encode_is_escaped(tmp_path, monkeypatch):
    save(folder_of(tmp_path / "in", [photo()]) / "z\u00e4un.png", photo((BAG, 255)))
    monkeypatch.setattr("sys.stdout", terminal := io.TextIOWrapper(io.BytesIO(), "ascii", write_through=True))
    assert run("series", tmp_path / "in", "-o", tmp_path / "out", "--no-align") == 0
    assert rb"z\xe4un" in terminal.buffer.getvalue()


def test_a_first_photo_that_cannot_be_read_is_named_once(tmp_path, capsys):
    (first := tmp_path / "first.png").write_text("cut")
    assert run("detect", first, folder_of(tmp_path / "in", day(3)), "--no-align", "-o", tmp_path / "out") == 1
    assert capsys.readouterr().err.count("first.png is no readable image") == 1


def test_mistakes_are_named_and_earlier_results_stay(tmp_path, capsys):
    folder, out = folder_of(tmp_path / "in", day(3)), tmp_path / "out"
    assert run("series", folder, "-o", out, "--no-align") == 0
    save(folder_of(tmp_path / "twice", day(2)) / "p1.jpg", GROUND)
    for arguments, message in {
        (folder, "-o", folder): "holds the photos",
        (folder, "-o", out, "--persist", 0): "persist is 0",
        (folder / "p1.png", "-o", out): "is a file",
        (folder, "-o", out, "--ignore", save(tmp_path / "skip/p2.png", GROUND[..., 0] > 99).parent): "photo, p1.",
        (tmp_path / "twice", "-o", out): "p1.png have one name",
        (folder_of(tmp_path / "one", day(1)), "-o", out): "two or more",
        (
            folder_of(tmp_path / "odd", [GROUND, spoiled(GROUND)["another place"]]),
            "-o",
            out,
        ): "No photo can be compared",
    }.items():
        assert run("series", *arguments, "--no-align") == 1 and message in capsys.readouterr().err
    assert (out / "events.json").exists() and len(list(out.glob("aligned/*"))) == 3


def test_names_stay_text_and_the_pages_links_lead_to_files(tmp_path):
    for name, pixels in zip(("=1+1", "a <b>#1", "b%20"), (photo(), *[photo((BAG, 255))] * 2), strict=True):
        save(tmp_path / f"in/{name}.png", pixels)
    assert run("series", tmp_path / "in", "-o", tmp_path / "out", "--no-align") == 0
    page = (tmp_path / "out/report.html").read_text()
    assert "<b>" not in page and 'href="aligned/a%20%3Cb%3E%231.jpg"' in page and 'href="aligned/b%2520.jpg"' in page
    assert "\n'=1+1," in (tmp_path / "out/timeline.csv").read_text()


@BOTH_WAYS
def test_deep_rasters_give_events_on_the_ground(against, tmp_path, in_place):
    place = "EPSG:32633", rasterio.Affine(2, 0, 500_000, 0, -2, 4_000_000)
    for number, pixels in enumerate([photo(), *[photo((BAG, (255, 0, 255)))] * 2, photo()]):
        with rasterio.open(tmp_path / f"{number}.tif", "w", "GTiff", 160, 160, 3, *place, "uint16") as file:
            file.write(7000 + 6 * np.moveaxis(pixels, -1, 0).astype(np.uint16))
    scdjax.series(tmp_path, in_place, against=against, output=tmp_path / "out")
    (event,) = (each["properties"] for each in json.loads((tmp_path / "out/events.geojson").read_text())["features"])
    assert (event["first"], event["last"]) == ("1", "2") and event["area_m2"] == pytest.approx(4 * 480, rel=0.01)


@pytest.mark.skipif(not (SHARED / "series").is_dir(), reason="The shared data is absent.")
def test_candelas_bag_is_found_and_the_man_is_not_while_he_walks(untrained):
    events = scdjax.series(SHARED / "series", scdjax.load(untrained.model, align=False), persist=3).events
    (bag,) = (each for each in events if cv2.pointPolygonTest(np.array(each.polygon), (148, 168), False) > 0)
    assert (bag.kind, bag.first in ("frame_3", "frame_4", "frame_5"), bag.last) == ("appeared", True, "frame_14")
    assert all(each.bbox.x < 240 and each.first != "frame_2" for each in events)
