"""The report of `detect`, opened from disk in Chromium, and the labels that it saves."""

import io
import json
import re
import shutil
import time

import cv2
import numpy as np
import pytest
from PIL import ExifTags, Image
from playwright.sync_api import expect
from support import FEWSHOT, Difference, flags, run, save

import scdjax
from scdjax.data.sources import open_pairs
from scdjax.images import reading
from scdjax.images.sizing import Sizing
from scdjax.reports import large_rasters
from scdjax.reports.detection import detect_files, plan
from scdjax.weights.model import Model

expect.set_options(timeout=30_000)
SHAPE = (120, 160)
RING, SQUARE, FAINT, CLOCK = np.s_[10:50, 10:50], np.s_[70:100, 20:50], np.s_[60:90, 100:130], np.s_[5:25, 120:150]
HOLE = np.s_[25:35, 25:35]
PHONE = {"viewport": {"width": 360, "height": 740}, "is_mobile": True, "has_touch": True}
HOSTILE = '<img src=x onerror=alert(1)> #%20?"&größe'


def scene(*things):
    """`Difference` gives the ring and the square 0.8, and the faint one 0.3."""
    photo = np.full((*SHAPE, 3), 20, np.uint8)
    for thing in things:
        photo[thing] = 97 if thing is FAINT else 224
    photo[HOLE] = 20
    return photo


def painted(ground, *layers):
    labels = np.full(SHAPE, ground, np.uint8)
    for place, value in layers:
        labels[place] = value
    return labels


def detect(before, after, out, labels=None, **options):
    model = Model(Difference(), {"network": "difference"}, Sizing("crop", 64))
    detect_files(scdjax.load(model, align=False, **options), plan(before, after, labels, out))
    return out


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """One photo against a folder, with a clock that is ignored. The results have since been moved."""
    root = tmp_path_factory.mktemp("site")
    save(root / "first.png", scene())
    later = {"day 9": (RING, SQUARE, FAINT, CLOCK), "day 10": (RING,), HOSTILE: (SQUARE,), "still": ()}
    for name, things in later.items():
        save(root / "later" / f"{name}.png", scene(*things))
    (root / "later/cut.png").write_text("cut")
    detect(root / "first.png", root / "later", root / "first-out", ignore=painted(0, (CLOCK, 1))).rename(root / "out")
    return root


def showing(page, name):
    expect(page.locator("#name")).to_have_text(name)
    page.wait_for_selector("#pair[aria-busy=false]")
    return page


def opened(page, name):
    page.get_by_role("link", name=name).click()
    return showing(page, name)


def press(page, keys):
    for key in keys.split():
        page.keyboard.press(key)


def on_screen(page, x, y):
    box = page.locator("#before").bounding_box()
    return box["x"] + x * box["width"] / SHAPE[1], box["y"] + y * box["height"] / SHAPE[0]


def seen(page, *places):
    """The colours that the reader sees in the middle of these parts of the photo."""
    page.evaluate("new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done)))")
    screen = Image.open(io.BytesIO(page.screenshot())).convert("RGB")
    middles = [[(part.start + part.stop) / 2 for part in place[::-1]] for place in places]
    return [screen.getpixel(on_screen(page, *middle)) for middle in middles]


def drag(page, *points):
    first, *others = [on_screen(page, *point) for point in points]
    page.mouse.move(*first)
    page.mouse.down()
    for place in others:
        page.mouse.move(*place, steps=2)
    page.mouse.up()


def touch(page, *steps):
    """A step is where each finger is. They are stamped 8 ms apart, however busy the machine is."""
    fingers, start = page.context.new_cdp_session(page), time.time()
    for place, points in enumerate([*steps, []]):
        kind = "touchStart" if place == 0 else "touchMove" if points else "touchEnd"
        points = [{"x": x, "y": y, "id": finger} for finger, (x, y) in enumerate(points)]
        event = {"type": kind, "touchPoints": points, "timestamp": start + 0.008 * place}
        fingers.send("Input.dispatchTouchEvent", event)


def saved(page, path):
    with page.expect_download() as download:
        page.get_by_role("button", name="Save labels").click()
    download.value.save_as(path)
    return {pair.name: pair.mask and pair.mask() for pair in open_pairs(path)}


def test_the_table_sorts_and_filters_and_the_arrow_keys_follow_it(site, visit):
    page = visit(site / "out")
    names = page.locator("#rows a")
    expect(page.locator("header")).to_contain_text("Model Model(network=difference) · threshold 0.5")
    expect(names).to_have_text([re.compile("^cut.*no readable image"), "day 9", "day 10", HOSTILE, "still"])
    assert page.locator("img[src=x]").count() == 0
    page.get_by_label("Which pairs").select_option("With objects")
    expect(names).to_have_text(["day 9", "day 10", HOSTILE])
    page.get_by_label("Filter by name").fill("DAY")
    for order in (["day 9", "day 10"], ["day 10", "day 9"]):
        page.get_by_role("button", name=re.compile("^Pair")).click()
        expect(names).to_have_text(order)
    for key, name in (("Right", "day 10"), ("Right", "day 9"), ("Right", "day 9"), ("Left", "day 10")):
        press(page, f"Arrow{key}")
        showing(page, name)
    page.go_back()
    page.get_by_label("Changed at least").fill("10")
    expect(page.locator("#count")).to_have_text("1 of 5 pairs")
    assert len(list(site.glob("out/report_files/*-before.png"))) == 1


def test_the_sliders_show_either_photo_and_any_threshold(site, visit):
    page = opened(visit(site / "out"), "day 9")
    assert seen(page, SQUARE, FAINT) == [(20,) * 3, (97,) * 3]
    drag(page, (80, 55), (5, 55))
    assert seen(page, SQUARE) == [(224,) * 3]
    compared = SHAPE[0] * SHAPE[1] - 600
    for threshold, marked, area in (("0.2", [1, 1, 0], 3300), ("0.4", [1, 0, 0], 2400), ("0.9", [0, 0, 0], 0)):
        page.get_by_label("Threshold", exact=True).fill(threshold)
        assert [red > blue + 20 for red, _, blue in seen(page, SQUARE, FAINT, CLOCK)] == marked
        expect(page.locator("#marked")).to_have_text(f"{threshold}0 · {area / compared:.1%}")
    found = json.loads((site / "out/day 9/objects.json").read_text())
    expect(page.locator("#objects .kind")).to_have_text([each["kind"] for each in found])
    crops = [Image.open(io.BytesIO(crop.screenshot())) for crop in page.locator("#objects li:last-child canvas").all()]
    assert [crop.getpixel((crop.width // 2, crop.height // 2))[0] for crop in crops] == [20, 224]
    page.get_by_role("button", name="1:1").click()
    assert page.locator("#after").bounding_box()["width"] == pytest.approx(SHAPE[1])
    page.mouse.move(*on_screen(page, 80, 60))
    page.mouse.wheel(0, -1100)
    expect(page.locator("#zoom")).to_have_text("903%")
    left = on_screen(page, 0, 0)[0]
    drag(page, (80, 60), (90, 60))
    assert on_screen(page, 0, 0)[0] == pytest.approx(left + 90, abs=2)


def test_a_review_survives_and_only_what_was_reviewed_is_labelled(site, visit, tmp_path):
    page, unlabelled = opened(visit(site / "out"), "day 9"), scdjax.IGNORE
    press(page, "ArrowDown a a z Shift+Z z ArrowUp r 0 o")
    drag(page, (100, 60), (130, 90))
    press(page, "ArrowRight")
    showing(page, "day 10").get_by_label("Pair reviewed").check()
    page.evaluate("reviews.load()")  # which waits for the write
    page.reload()
    expect(showing(page, "day 10").get_by_label("Pair reviewed")).to_be_checked()
    labels = saved(page, tmp_path / "labels.json")
    ring = (RING, 1), (HOLE, unlabelled)
    assert np.array_equal(labels["day 9"], painted(unlabelled, *ring, (SQUARE, 0), (FAINT, 1)))
    around_clock = np.s_[4:26, 119:151]
    assert np.array_equal(labels["day 10"], painted(0, (RING, unlabelled), (HOLE, 0), (around_clock, unlabelled)))
    assert labels[HOSTILE] is labels["still"] is None and "cut" not in labels

    elsewhere = visit(site / "out")
    elsewhere.locator("#labels-file").set_input_files(site / "out/day 9/objects.json")
    expect(elsewhere.locator("#message")).to_contain_text("Nothing was changed")
    elsewhere.locator("#labels-file").set_input_files(tmp_path / "labels.json")
    expect(elsewhere.locator("#rows td:last-child")).to_have_text(["", "in part", "reviewed", "", ""])
    again = saved(elsewhere, tmp_path / "again.json")
    assert all(np.array_equal(again[name], labels[name]) for name in labels)


def test_a_browser_that_keeps_nothing_says_so_and_still_saves(site, visit, tmp_path):
    page = visit(site / "out")
    page.add_init_script("IDBFactory.prototype.open = () => { throw new Error('forbidden'); }")
    page.reload()
    opened(page, "day 10").get_by_role("button", name="Reject", exact=True).click()
    expect(page.locator("#message")).to_contain_text("does not keep your review")
    assert np.count_nonzero(saved(page, tmp_path / "labels.json")["day 10"] == 0) == 1500


def test_a_phone_can_review_with_fingers(site, visit, tmp_path):
    page = visit(site / "out", **PHONE)
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    page.get_by_role("link", name=HOSTILE).tap()
    assert showing(page, HOSTILE).evaluate("document.documentElement.scrollWidth") == 360
    page.get_by_role("button", name="Outline missed").tap()
    touch(page, *([on_screen(page, *point)] for point in [(100, 60), (130, 60), (130, 90), (100, 90), (100, 64)]))
    page.get_by_role("button", name="Outline missed").tap()
    for point in [(10, 10), (50, 10), (50, 50), (10, 50), (10, 10)]:
        page.touchscreen.tap(*on_screen(page, *point))
    page.get_by_role("button", name="Reject", exact=True).tap()
    (x, y), width = on_screen(page, 40, 60), page.locator("#before").bounding_box()["width"]
    touch(page, [(x - 20, y), (x + 20, y)], [(x - 30, y), (x + 30, y)], [(x - 40, y), (x + 40, y)])
    page.wait_for_function(
        f"Math.abs(document.getElementById('before').getBoundingClientRect().width - {2 * width}) < 1"
    )
    expected = painted(scdjax.IGNORE, (FAINT, 1), (RING, 1), (SQUARE, 0))
    assert np.count_nonzero(saved(page, tmp_path / "labels.json")[HOSTILE] != expected) < 100


def test_a_tap_right_after_a_quick_stroke_is_not_lost(site, visit):
    page = opened(visit(site / "out", **PHONE), "day 10")
    outline = page.get_by_role("button", name="Outline missed")
    outline.tap()
    touch(page, *([on_screen(page, 100 + step, 60 + step)] for step in range(0, 31, 3)))
    outline.tap()
    expect(outline).to_have_attribute("aria-pressed", "true")


@pytest.mark.parametrize("orientation", [3, 6])
def test_a_rotated_photo_is_shown_and_labelled_upright(orientation, visit, tmp_path):
    """Rotated by half a turn, the outline would lie on the change: no evidence may turn it there."""
    (exif := Image.Exif())[ExifTags.Base.Orientation], exif[ExifTags.Base.Artist] = orientation, "Private"
    for name, photo in (("a.jpg", scene()), ("b.jpg", scene(SQUARE))):
        save(tmp_path / name, np.rot90(photo, {3: 2, 6: 1}[orientation]), exif=exif, quality=100)
    page = showing(visit(detect(tmp_path / "a.jpg", tmp_path / "b.jpg", tmp_path / "out")), "a")
    press(page, "b o")
    assert seen(page, SQUARE)[0] == pytest.approx((224,) * 3, abs=3)
    (copy,) = (path.read_bytes() for path in tmp_path.glob("out/report_files/*-after.jpg"))
    assert b"Private" not in copy and copy.endswith((tmp_path / "b.jpg").read_bytes()[-300:])
    drag(page, (110, 20), (140, 50))
    assert np.array_equal(saved(page, tmp_path / "labels.json")["a"], painted(255, (np.s_[20:50, 110:140], 1)))


def test_a_resized_photo_and_the_errors_against_labels_are_shown(visit, tmp_path):
    save(tmp_path / "a" / f"{HOSTILE}.bmp", scene())
    save(tmp_path / "b" / f"{HOSTILE}.png", cv2.resize(scene(RING, SQUARE), None, fx=2, fy=2))
    save(tmp_path / "truth" / f"{HOSTILE}.png", painted(0, (SQUARE, 255), (FAINT, 255)))
    page = opened(visit(detect(tmp_path / "a", tmp_path / "b", tmp_path / "out", tmp_path / "truth")), HOSTILE)
    assert page.locator("#after").get_attribute("src").endswith("/aligned.png")
    press(page, "b b")
    hit, miss, false_alarm = seen(page, SQUARE, FAINT, np.s_[12:22, 12:22])
    assert [np.argmax(colour) for colour in (hit, miss, false_alarm)] == [1, 2, 0]


def test_a_large_raster_has_an_overview_and_labels_in_its_own_pixels(visit, tmp_path, monkeypatch):
    monkeypatch.setattr(reading, "WHOLE_PIXELS", 1000)
    monkeypatch.setattr(large_rasters, "_OVERVIEW_SIDE", 80)
    for name, photo in (("a.tif", scene()), ("b.tif", scene(SQUARE))):
        cv2.imwrite(str(tmp_path / name), photo.astype(np.uint16) * 257)
    page = showing(visit(detect(tmp_path / "a.tif", tmp_path / "b.tif", tmp_path / "out")), "a")
    expect(page.locator("#facts")).to_contain_text("shown at 50% of its resolution")
    press(page, "Shift+A d")
    assert np.array_equal(saved(page, tmp_path / "labels.json")["a"], painted(0, (SQUARE, 1)))


def test_thousands_of_pairs_load_only_what_is_in_view(site, visit, tmp_path):
    out = shutil.copytree(site / "out", tmp_path / "out")
    start, index, end = re.split(r'(?<="application/json">)(.*)(?=</script>)', (out / "report.html").read_text())
    index = json.loads(index)
    pair = index["pairs"][1]
    index["pairs"] = [pair | {"name": f"pair {i}", "key": f"missing{i}"} for i in range(4999)] + [pair]
    (out / "report.html").write_text(start + json.dumps(index) + end)
    page = visit(out)
    expect(page.locator("#count")).to_have_text("5,000 pairs")
    first = page.locator("#rows tr").count()
    page.locator("#rows tr").last.scroll_into_view_if_needed()
    expect(page.locator("#rows tr").nth(first)).to_be_attached()
    assert page.locator("#rows tr").count() < 500
    press(page, "ArrowRight")
    expect(page.locator("#warning")).to_contain_text("files are missing")
    press(page, "Escape")
    page.get_by_label("Filter by name").fill("day")
    opened(page, "day 9")


def test_evaluate_shows_its_scores_and_pairs_without_a_review(fewshot, photos, visit, tmp_path):
    assert run("evaluate", fewshot, "--data", photos, "--no-align", "-o", tmp_path) == 0
    page = visit(tmp_path)
    expect(page.locator("header")).to_contain_text(f"Model {fewshot}")
    expect(page.locator(".totals")).to_contain_text("f1_pooled")
    expect(opened(page, "00000001").locator("#facts")).to_contain_text("F1")
    expect(page.get_by_role("button", name="Save labels")).to_be_hidden()


def test_detect_correct_train_and_detect_again(visit, tmp_path):
    """Red things matter, but are too faint for the first detector; white ones do not. The last pair is not reviewed."""
    ground = cv2.resize(np.random.default_rng(0).integers(30, 90, (30, 40, 3), np.uint8), SHAPE[::-1])
    places = {"a": (FAINT, SQUARE), "b": (SQUARE, RING), "c": (RING, FAINT), "d": (FAINT, RING)}
    for name, (red, white) in places.items():
        save(tmp_path / "photos/before" / f"{name}.png", ground)
        after = ground.copy()
        after[red], after[white] = (220, 20, 20), 255
        save(tmp_path / "photos/after" / f"{name}.png", after)
    folders = tmp_path / "photos/before", tmp_path / "photos/after"
    page = visit(detect(*folders, tmp_path / "out"))
    for name in "abc":
        rows, columns = places[name][0]
        opened(page, re.compile(f"^{name}$")).get_by_role("button", name="Reject", exact=True).click()
        press(page, "o")
        drag(page, (columns.start, rows.start), (columns.stop, rows.stop))
        press(page, "d Escape")
    saved(page, tmp_path / "photos/labels.json")
    expect(page.locator("#message code")).to_contain_text("labels.json --config.data.align=false")

    settings = flags(FEWSHOT | {"data.path": tmp_path / "photos"})
    assert run("train", "--config=fewshot", f"--workdir={tmp_path / 'run'}", *settings) == 0
    assert "3 training pairs" in (tmp_path / "run/report.html").read_text()
    assert run("detect", *folders, "-o", tmp_path / "out", "--model", tmp_path / "run", "--no-align") == 0
    mask, (red, white) = np.array(Image.open(tmp_path / "out/d/mask.png")) > 0, places["d"]
    assert mask[red].mean() > 0.7 and mask[white].mean() < 0.2
    page.reload()
    expect(opened(page, re.compile("^a$")).get_by_text("your label")).to_have_count(2)
