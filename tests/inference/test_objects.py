"""Objects, their kinds and their GeoJSON; and leaving out what does not matter."""

import csv
import json
import math
import shutil
import subprocess

import cv2
import numpy as np
import pytest
import rasterio
import rasterio.features
from hypothesis import given
from hypothesis.extra.numpy import arrays
from PIL import Image
from support import Difference, run, save

import scdjax
from scdjax.alignment.aligner import in_place
from scdjax.geometry.window import Window
from scdjax.images import reading
from scdjax.images.sizing import Sizing
from scdjax.inference import regions
from scdjax.inference.seams import ObjectJoiner
from scdjax.synthetic.scenes import scene
from scdjax.weights.model import Model

GROUND = scene(2, 256).before
MASKS = arrays(bool, (12, 15), fill=None)
MODEL = Model(Difference(), {}, Sizing("crop", 64, block=256, block_margin=8), threshold=0.1)


@pytest.fixture
def by_pixels(monkeypatch):
    """The commands' default model becomes one whose mask is exactly where the photos differ."""
    monkeypatch.setattr("scdjax.inference.loading.default_model", lambda: MODEL)


def result_of(mask, before=None, after=None):
    frames = [scdjax.Frame(np.zeros((*mask.shape, 3), np.uint8) if x is None else x) for x in (before, after)]
    return scdjax.Result(frames, in_place(*frames), 0.5, scdjax.Prediction(0.75 * mask.astype(np.float32)))


def inverted(photo, mask):
    return np.where(mask[..., None], photo ^ 128, photo)


def written(folder, name="objects.json"):
    return json.loads((folder / name).read_text())


@given(MASKS)
def test_objects_are_the_mask_and_their_outlines_enclose_exactly_their_pixels(mask):
    objects, drawn = result_of(mask).objects, np.zeros(mask.shape, int)
    assert len(objects) == cv2.connectedComponents(mask.view(np.uint8))[0] - 1
    for each in objects:
        x, y, width, height = each.bbox
        assert (np.min(each.polygon, 0) == (x, y)).all() and (np.ptp(each.polygon, axis=0) == (width, height)).all()
        assert each.area == each.mask.sum() and each.score == 0.75
        for rings in regions.outlines(each.regions, split_at_corners=True):
            polygon = {"type": "Polygon", "coordinates": [[*ring.tolist(), ring[0].tolist()] for ring in rings]}
            drawn += rasterio.features.rasterize([polygon], mask.shape)
    np.testing.assert_array_equal(drawn, mask)


@given(MASKS)
def test_an_object_that_crosses_windows_is_one_object(mask):
    whole, joiner = result_of(mask), ObjectJoiner(mask.shape)
    for window in (Window(top, left, 5, 4).within(mask.shape) for top in (0, 5, 10) for left in (0, 4, 8, 12)):
        joiner.add(window, whole.cropped(window))
    assert [each.as_json() for each in joiner.objects()] == [each.as_json() for each in whole.objects]


def test_a_huge_object_is_traced_reduced(monkeypatch):
    monkeypatch.setattr(regions, "_MAX_TRACED_PIXELS", 200)
    (line,) = result_of(np.eye(50, dtype=bool)).objects
    assert line.area == 50 and len(line.polygon) < 60 and np.ptp(line.polygon, axis=0).tolist() == [50, 50]


def with_thing(photo, seed, centre, axes):
    outline = cv2.ellipse(np.zeros(photo.shape[:2], np.uint8), centre, axes, 30 * seed, 0, 360, 1, -1) > 0
    return np.where(outline[..., None], scene(seed, 256).before[::-1, :, ::-1] // 2 + (0, 0, 120), photo), outline


@pytest.mark.parametrize("size", [128, 1024])
def test_kinds_hold_under_other_light_and_a_loose_mask_and_swap_with_the_photos(size):
    before, gone = with_thing(GROUND, 3, (60, 190), (30, 18))
    after, new = with_thing(0.6 * GROUND + 20, 4, (180, 120), (16, 34))
    mask = cv2.dilate((gone | new).view(np.uint8), np.ones((7, 7), np.uint8))
    before, after, mask = (cv2.resize(x.astype(np.uint8), (size, size)) for x in (before, after, mask))
    for photos, kinds in (((before, after), ["vanished", "appeared"]), ((after, before), ["appeared", "vanished"])):
        assert [each.kind for each in sorted(result_of(mask > 0, *photos).objects, key=lambda o: o.bbox)] == kinds


def test_the_kind_is_changed_where_both_photos_or_neither_show_a_thing():
    mask = np.zeros((256, 256), bool)
    mask[150:200, 100:160] = True
    red, green = (np.where(mask[..., None], np.uint8(colour), GROUND) for colour in ((255, 0, 0), (40, 190, 60)))
    for pair in ((red, green), (GROUND, GROUND)):
        assert [each.kind for each in result_of(mask, *pair).objects] == ["changed"]


def write_raster(path, pixels, crs, transform):
    with rasterio.open(path, "w", "GTiff", *pixels.shape[1::-1], 3, crs, transform, "uint8") as file:
        file.write(np.moveaxis(pixels, -1, 0))
    return path


def ring_and_chain():
    """A square with a hole, of 2,400 pixels, and two squares of 100 that touch at a corner."""
    mask = np.zeros((256, 256), bool)
    mask[100:150, 100:150] = mask[20:30, 20:30] = mask[30:40, 30:40] = True
    mask[120:130, 120:130] = False
    return mask


# At 60 degrees north, a degree spans 111,412 m by 55,800 m, and Web Mercator's metres are about half a metre.
GRIDS = {
    "EPSG:32633": (rasterio.Affine(2, 0, 500_000, 0, -2, 6_651_411), 4 / 0.9996**2),
    "EPSG:4326": (rasterio.Affine(1e-5, 0, 15, 0, -1e-5, 60), 1.11412 * 0.558),
    "EPSG:3857": (rasterio.Affine(2, 0, 1_669_792, 0, -2, 8_399_738), 4 * 111_412 * 55_800 / 111_319.5**2 / 2),
}


@pytest.mark.parametrize("crs", GRIDS)
def test_geojson_is_in_degrees_with_true_square_metres(crs, by_pixels, tmp_path):
    transform, pixel_area = GRIDS[crs]
    photos = {"a.tif": GROUND, "b.tif": inverted(GROUND, ring_and_chain())}
    pair = [write_raster(tmp_path / name, pixels, crs, transform) for name, pixels in photos.items()]
    assert run("detect", *pair, "--no-align", "-o", tmp_path / "out") == 0
    ring, chain = written(tmp_path / "out", "objects.geojson")["features"]
    areas = [each["properties"]["area_m2"] for each in (ring, chain)]
    assert areas == pytest.approx([2400 * pixel_area, 200 * pixel_area], rel=2e-4)
    outer, hole = (np.array(each) - (15, 60) for each in ring["geometry"]["coordinates"])
    assert np.abs(outer).max() < 0.01
    assert cv2.contourArea(np.float32(outer), True) > 0 > cv2.contourArea(np.float32(hole), True)
    if shutil.which("ogrinfo"):
        query = "SELECT ST_IsValid(geometry) AS valid, ST_Area(geometry, 1) AS true_area FROM objects"
        command = ["ogrinfo", "-q", "-dialect", "sqlite", "-sql", query, tmp_path / "out/objects.geojson"]
        lines = subprocess.run(command, capture_output=True, text=True, check=True).stdout.splitlines()
        found = [float(line.split("=")[1]) for line in lines if "=" in line]
        assert found == pytest.approx([1, areas[0], 1, areas[1]], rel=1e-3)


def test_a_grid_that_is_not_on_the_earth_gets_no_geojson(by_pixels, tmp_path, capsys):
    crs = 'LOCAL_CS["site",UNIT["metre",1]]'
    pair = [write_raster(tmp_path / f"{i}.tif", GROUND ^ i, crs, GRIDS["EPSG:32633"][0]) for i in (0, 128)]
    assert run("detect", *pair, "--no-align", "-o", tmp_path / "out") == 0
    assert "WGS 84" in capsys.readouterr().err and not (tmp_path / "out/objects.geojson").exists()


def test_a_raster_by_windows_gives_the_same_objects_specks_and_scores(by_pixels, tmp_path, monkeypatch):
    before, mask, ignored = cv2.resize(GROUND, (600, 400)), *np.zeros((2, 400, 600), bool)
    mask[246:266, 246:266] = True  # 100 pixels in each of four windows
    mask[100, 200:320] = mask[50:55, 50:55] = True  # specks, of which one reaches far past a seam
    mask[300:340, 480:560] = ignored[300:340, 540:] = True
    grid = "EPSG:32633", GRIDS["EPSG:32633"][0]
    pair = [write_raster(tmp_path / f"{i}.tif", x, *grid) for i, x in enumerate((before, inverted(before, mask)))]
    options = ["--labels", save(tmp_path / "m.png", mask), "--ignore", save(tmp_path / "i.png", ignored)]
    found = []
    for out, limit in ((tmp_path / "whole", math.inf), (tmp_path / "windows", 1000)):
        monkeypatch.setattr(reading, "WHOLE_PIXELS", limit)
        assert run("detect", *pair, *options, "--min-area", 200, "--no-align", "-o", out) == 0
        (row,) = csv.DictReader((out / "report.csv").read_text().splitlines())
        with rasterio.open(out / "mask.tif") as file:
            marked = np.argwhere(file.read(1)).tolist()
        outlines = [each["geometry"] for each in written(out, "objects.geojson")["features"]]
        figures = [round(float(row[key]), 9) for key in ("changed", "hits", "misses", "object_f1", "objects")]
        found.append((figures, [(each["area"], each["polygon"]) for each in written(out)], outlines, marked))
    assert found[0] == found[1] and [area for area, _ in found[0][1]] == [2400, 400] and found[0][0][2] == 145


@pytest.fixture
def pairs(tmp_path):
    """Two pairs, in each of which the ring and the chain change."""
    for name in ("a", "b"):
        save(tmp_path / f"before/{name}.png", GROUND)
        save(tmp_path / f"after/{name}.png", inverted(GROUND, ring_and_chain()))
    return tmp_path / "before", tmp_path / "after"


def corner():
    return np.pad(np.ones((60, 60), bool), (0, 196))


@pytest.mark.parametrize("form", ["mask", "labelme", "folder", "min-area", "mask among photos", "labelme's folder"])
def test_the_command_leaves_out_what_does_not_matter(form, pairs, by_pixels, tmp_path):
    options = ["--min-area", 201] if form == "min-area" else ["--ignore", save(tmp_path / "skip/a.png", corner())]
    if form == "mask among photos":
        options[1] = save(pairs[0] / "skip.png", corner())
    elif form.startswith("labelme"):
        shape = {"label": "tree", "shape_type": "rectangle", "points": [[0, 0], [60, 60]]}
        (pairs[0] / "a.json").write_text(json.dumps({"shapes": [shape], "imageHeight": 256, "imageWidth": 256}))
        options[1] = pairs[0] / "a.json" if form == "labelme" else pairs[0]
    elif form == "folder":
        options[1] = tmp_path / "skip"
    assert run("detect", *pairs, *options, "--no-align", "-o", tmp_path / "out") == 0
    areas = {name: [each["area"] for each in written(tmp_path / "out" / name)] for name in "ab"}
    assert areas == {"a": [2400], "b": [2400, 200] if form.endswith("folder") else [2400]}
    assert np.count_nonzero(cv2.imread(str(tmp_path / "out/a/mask.png"), 0)) == 2400
    for row in csv.DictReader((tmp_path / "out/report.csv").read_text().splitlines()):
        assert int(row["objects"]) == int(row["objects_appeared"]) == len(areas[row["name"]])


def test_ignoring_from_python_changes_nothing_else():
    pair, detector = (GROUND, inverted(GROUND, ring_and_chain())), scdjax.load(MODEL, align=False)
    usual = detector.detect(*pair)
    for result in (detector.detect(*pair, ignore=corner()), scdjax.load(MODEL, ignore=corner()).detect(*pair)):
        np.testing.assert_array_equal(result.probability, usual.probability * ~corner())
        np.testing.assert_array_equal(result.valid, ~corner())
        np.testing.assert_array_equal(result.aligned, pair[1])


def test_a_pil_image_is_read_as_its_file_is(tmp_path):
    area = np.pad(np.full((61, 61), 255, np.uint8), (0, 195))
    black_strokes = np.dstack([np.zeros_like(GROUND), area])
    for path in (save(tmp_path / "lossy.jpg", area, quality=60), save(tmp_path / "layer.png", black_strokes)):
        with Image.open(path) as image:
            result = scdjax.load(MODEL, align=False).detect(GROUND, GROUND, ignore=image)
        np.testing.assert_array_equal(result.valid, area == 0)


def test_a_vector_layer_is_refused_with_the_mend(tmp_path):
    (tmp_path / "road.geojson").write_text("{}")
    with pytest.raises(scdjax.UserError, match=r"road\.geojson is a vector layer.*gdal_rasterize"):
        scdjax.load(MODEL, ignore=tmp_path / "road.geojson")


def test_a_georeferenced_mask_is_laid_on_the_rasters_grid(tmp_path):
    transform = GRIDS["EPSG:32633"][0]
    photos = GROUND, inverted(GROUND, ring_and_chain())
    pair = [write_raster(tmp_path / f"{i}.tif", x, "EPSG:32633", transform) for i, x in enumerate(photos)]
    white = np.full((6, 6, 3), 255, np.uint8)
    coarse = write_raster(tmp_path / "i.tif", white, "EPSG:32633", transform @ rasterio.Affine.scale(10))
    np.testing.assert_array_equal(scdjax.load(MODEL, align=False, ignore=coarse).detect(*pair).valid, ~corner())


@pytest.mark.parametrize(
    ("mask", "message"),
    [
        (corner()[:100], "is 256x100"),
        (np.ones((256, 256), bool), "every pixel"),
        (None, "exist"),
        (GROUND, "is a photo"),
    ],
)
def test_a_wrong_mask_is_named_and_earlier_results_stay(mask, message, pairs, by_pixels, tmp_path, capsys):
    command = "detect", pairs[0] / "a.png", pairs[1] / "a.png", "--no-align", "-o", tmp_path / "out"
    assert run(*command) == 0
    if mask is not None:
        save(tmp_path / "skip.png", mask)
    assert run(*command, "--ignore", tmp_path / "skip.png") == 1
    error = capsys.readouterr().err
    assert message in error and "skip.png" in error and len(written(tmp_path / "out")) == 2
