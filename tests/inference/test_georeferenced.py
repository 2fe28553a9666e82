"""Rasters and nodata through the detector, the command line and training."""

import dataclasses

import cv2
import numpy as np
import pytest
import rasterio
from support import FEWSHOT, FINETUNE, Difference, run, save

import scdjax
from scdjax.alignment.aligner import Alignment
from scdjax.data.pipeline import batches
from scdjax.images import reading
from scdjax.images.sizing import Sizing
from scdjax.synthetic.scenes import CAMERAS, scene
from scdjax.tasks.registry import make_task
from scdjax.weights.model import Model

STILL = scene(2, 256, CAMERAS["generated-still"])
PATCHED = STILL.before.copy()
PATCHED[150:220, 30:100] = scene(5, 256).before[60:130, 100:170]


def write_raster(path, pixels, metres=10.0, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    bands = np.moveaxis(np.atleast_3d(pixels), -1, 0)
    place = {"crs": "EPSG:32633", "transform": rasterio.Affine(metres, 0, 500_000, 0, -metres, 4_000_000)}
    with rasterio.open(
        path, "w", "GTiff", *bands.shape[:0:-1], len(bands), dtype=bands.dtype, **place, **options
    ) as file:
        file.write(bands)
    return path


def faint(pixels):
    """As a Landsat scene holds it, with a fourth band."""
    return 7000 + 6 * np.dstack([pixels, pixels[..., 1]]).astype(np.uint16)


def read(path):
    with rasterio.open(path) as file:
        return file.read(1), (file.crs, file.transform)


def test_a_faint_raster_gives_its_change_on_its_own_grid_and_says_what_was_read(tmp_path, capsys):
    pair = [write_raster(tmp_path / f"{i}.tif", faint(pixels)) for i, pixels in enumerate((STILL.before, PATCHED))]
    assert run("detect", *pair, "--bands", "3,2,1", "-o", tmp_path / "out") == 0
    (mask, place), truth = read(tmp_path / "out/mask.tif"), (STILL.before != PATCHED).any(-1)
    assert place == read(pair[0])[1] and ((mask > 0) & truth).sum() / ((mask > 0) | truth).sum() > 0.6
    printed = capsys.readouterr().out
    assert "bands 3, 2, 1" in printed and "left in place; 100% compared" in printed


@pytest.mark.parametrize("swap", [False, True])
def test_nodata_is_not_compared_and_leaks_nothing(untrained, swap):
    holes = np.ones((256, 256), bool)
    holes[:, :70] = holes[100:130, 120:200] = holes[200::7, 100::5] = False
    darker = (0.7 * STILL.before).astype(np.uint8)
    pair = scdjax.Frame(STILL.before), scdjax.Frame(np.where(holes[..., None], darker, np.uint8([255, 0, 0])), holes)
    result = untrained.detect(*pair[:: -1 if swap else 1])
    np.testing.assert_array_equal(result.valid, holes)
    assert not result.mask.any()


def test_the_terminal_gives_the_move_and_the_share_compared(tmp_path, capsys):
    pair = save(tmp_path / "a.png", STILL.before[:, :200]), save(tmp_path / "b.png", STILL.before[:, 50:250])
    assert run("detect", *pair, "-o", tmp_path / "out") == 0
    assert "(moved by 50 px; 75% compared)" in capsys.readouterr().out


@pytest.mark.parametrize("shift", [0, 37])
def test_blocks_give_what_the_whole_gives(shift, tmp_path, monkeypatch):
    before, after = (cv2.resize(x, (700, 600)) for x in (STILL.before, PATCHED))
    after[:80, :300] = 0
    pair = write_raster(tmp_path / "a.tif", before), write_raster(tmp_path / "b.tif", after, nodata=0)
    detector = scdjax.load(Model(Difference(), {}, Sizing("crop", 64, block=256, block_margin=16), threshold=0.1))
    warp = scdjax.Warp(np.array([[1.0, 0, shift], [0, 1, -shift], [0, 0, 1]]), (600, 700), (600, 700))
    detector.aligner = lambda before, after: Alignment(warp, "aligned")
    whole = detector.detect(*pair)
    monkeypatch.setattr(reading, "WHOLE_PIXELS", 1000)
    assert len(list(detector.detect_windows(*pair))) == 9
    joined = detector.detect(*pair)
    np.testing.assert_array_equal(joined.valid, whole.valid)
    np.testing.assert_allclose(joined.probability, whole.probability, atol=1e-5)
    np.testing.assert_array_equal(joined.before, before)
    assert whole.mask.any() and not whole.valid.all()


def test_the_command_writes_a_large_raster_by_windows(tmp_path, monkeypatch, capsys):
    pair = [write_raster(tmp_path / f"{i}.tif", np.tile(x, (1, 3, 1))) for i, x in enumerate((STILL.before, PATCHED))]
    truth = np.tile((STILL.before != PATCHED).any(-1), (1, 3))
    load = scdjax.api.load

    def with_small_blocks(*arguments, **options):
        detector = load(*arguments, **options)
        detector.model.sizing = dataclasses.replace(detector.model.sizing, block=256)
        return detector

    monkeypatch.setattr(scdjax.api, "load", with_small_blocks)
    monkeypatch.setattr(reading, "WHOLE_PIXELS", 1000)
    assert run("detect", *pair, "--labels", save(tmp_path / "m.png", truth), "-o", tmp_path / "out") == 0
    mask, place = read(tmp_path / "out/mask.tif")
    assert place == read(pair[0])[1] and ((mask > 0) & truth).sum() / ((mask > 0) | truth).sum() > 0.6
    assert f"{np.mean(mask > 0):.1%} of the common view" in capsys.readouterr().out
    assert f",{np.count_nonzero((mask > 0) & truth)}," in (tmp_path / "out/report.csv").read_text()


def test_a_raster_is_not_shrunk_as_a_photo_is():
    sizing = Sizing("area", 544)
    assert sizing.raster_shape((5000, 5000), 10.0) == (5000, 5000) != sizing.shape(5000, 5000)
    assert sizing.raster_shape((300, 300), 10.0) == sizing.shape(300, 300)


@pytest.fixture
def rasters(tmp_path):
    for seed in range(5):
        before, after, mask, *_ = scene(seed, 64, CAMERAS["generated-still"])
        after = np.where(np.arange(64)[:, None] < 16, np.nan, faint(after)).astype(np.float32)
        for folder, pixels in (("A", faint(before)), ("B", after), ("label", mask)):
            write_raster(tmp_path / folder / f"{seed}.tif", pixels, metres=2.0)
    return tmp_path


def test_a_model_sees_other_rasters_at_the_ground_resolution_of_its_training(rasters):
    model = make_task(scdjax.config.load("fewshot", FEWSHOT | {"data.path": rasters, "data.bands": "4,3,2"})).model
    assert model.sizing.metres_per_pixel == pytest.approx(1, rel=0.01)  # 64 pixels of 2 m, enlarged to 128
    path = write_raster(rasters / "other.tif", faint(STILL.before), metres=0.25)
    result = scdjax.load(model).detect(path, path)
    assert result.prediction.probability.shape == (64, 64) and "bands 4, 3, 2" in result.bands


def test_nodata_is_in_no_loss(rasters):
    task = make_task(scdjax.config.load("finetune", FINETUNE | {"data.path": rasters, "data.rotate": False}))
    masks = next(batches(task.examples, len(task.examples), seed=0))["mask"]
    assert len(masks) == 4 * 25  # at full resolution
    assert sorted({int((mask == scdjax.IGNORE).all(0).sum()) for mask in masks}) == [0, 8, 16]
