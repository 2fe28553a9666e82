"""Georeferenced rasters: bands, stretch, nodata, grids and windows."""

import cv2
import numpy as np
import pytest
from affine import Affine
from image_files import GRID, PHOTO, UTM, write_raster
from rasterio.enums import ColorInterp

from scdjax.errors import UserError
from scdjax.geometry.window import Window
from scdjax.images import raster, reading
from scdjax.images.frame import Frame
from scdjax.images.gdal import gdal
from scdjax.images.georeference import Georeference
from scdjax.images.reading import open_pair, read_frame, read_frames
from scdjax.images.regridding import reproject
from scdjax.images.writing import geotiff_writer

pytestmark = pytest.mark.filterwarnings("error")
SHAPE = PHOTO.shape[:2]
GROUND = (7000 + 7.7 * PHOTO).astype(np.uint16)
Y, X = np.mgrid[:120, :160]
HOLE = (abs(X - 60) < 30) & (abs(Y - 50) < 20)


@pytest.fixture
def first(tmp_path):
    return write_raster(tmp_path / "first #1.tif", GROUND)


def difference(one, other, where=...):
    return np.abs(one.pixels.astype(int) - other.pixels)[where].mean()


def vrt(path, source, size=160):
    path.write_text(
        f'<VRTDataset rasterXSize="{size}" rasterYSize="{size}"><VRTRasterBand dataType="UInt16" band="1">'
        f'<SimpleSource><SourceFilename relativeToVRT="1">{source}</SourceFilename></SimpleSource>'
        "</VRTRasterBand></VRTDataset>"
    )
    return path


def test_bands_go_by_interpretation_then_description_then_order(tmp_path):
    stack = np.dstack([PHOTO[..., ::-1], 255 - PHOTO[..., :2]])

    def read(bands=None, **attributes):
        def edit(dataset):
            for key, value in attributes.items():
                setattr(dataset, key, value)

        return read_frame(write_raster(tmp_path / "stack.tif", stack, edit=edit), bands=bands)

    for frame in (
        read(colorinterp=[ColorInterp[name] for name in ("blue", "green", "red", "undefined", "undefined")]),
        read(descriptions=["B02", "B03", "B04", "B08", "B11"]),
        read(descriptions=["Blue", "Green", "Red", "Red edge", "NIR"]),
        read((3, 2, 1)),
    ):
        np.testing.assert_array_equal(frame.pixels, PHOTO)
        assert frame.bands == "bands 3, 2, 1 of 5"
    np.testing.assert_array_equal(read().pixels, stack[..., :3])
    np.testing.assert_array_equal(read((5,)).pixels, stack[..., [4, 4, 4]])
    np.testing.assert_array_equal(read_frame(PHOTO, bands=(2,)).pixels, PHOTO[..., [1, 1, 1]])
    assert read_frame(write_raster(tmp_path / "two.tif", GROUND[..., :2])).bands.startswith("bands 1, 2, 1 of 2, str")
    for bands, message in (((1, 2), "one band number, or three"), ((0,), "only the bands 1 to 5")):
        with pytest.raises(UserError, match=message):
            read(bands)


@pytest.mark.parametrize(
    "values",
    [
        np.dstack([GROUND, GROUND[..., 0]]),
        (GROUND * 2.75e-5 - 0.2).astype(np.float32),
        GROUND * 1e-9,
        GROUND.astype(np.int16) - 8000,
        GROUND.astype(np.uint32) * 1000,
        GROUND.astype(np.int64) + 1000,
        GROUND.astype(np.complex64) * 1j,
    ],
    ids=lambda values: values.dtype.name,
)
@pytest.mark.parametrize("cloud", [0, 50])
def test_the_same_ground_gets_the_same_grey_whatever_the_scale_or_a_cloud(tmp_path, first, values, cloud):
    values = values.copy()
    values[:, :cloud] = 3 * np.abs(values).max()
    second = write_raster(tmp_path / "second.tif", values)
    for one, other in (read_frames(first, second), read_frames(second.read_bytes(), first)):
        assert difference(one, other, cloud <= X) < 0.1
        assert np.ptp(np.percentile(one.pixels[:, cloud:], [1, 99])) > 200
        assert one.valid is None and other.valid is None


@pytest.mark.parametrize(("dtype", "low", "high"), [("uint16", 7000, 9000), ("uint8", 20, 60)])
def test_a_faint_scene_shows_its_change(tmp_path, dtype, low, high):
    changed = np.where(HOLE[..., None], 255 - PHOTO[::-1], PHOTO)
    files = (
        write_raster(tmp_path / f"{i}.tif", (low + (high - low) / 255 * photo).astype(dtype))
        for i, photo in enumerate([PHOTO, changed])
    )
    one, other = read_frames(*files)
    assert difference(one, other, ~HOLE) == 0 and "stretched" in one.bands
    assert difference(one, other, HOLE) > 0.9 * difference(Frame(PHOTO), Frame(changed), HOLE)


@pytest.mark.parametrize(
    ("dtype", "fill", "nodata"),
    [("uint16", 65535, 65535), ("uint16", 0, 0), ("int16", -9999, None), ("f4", np.nan, None), ("f4", -np.inf, None)],
)
def test_nodata_is_not_valid_and_does_not_sway_the_stretch(tmp_path, first, dtype, fill, nodata):
    values = np.where(HOLE[..., None], fill, GROUND.astype(dtype))
    values[5, 5, 0] = 0
    one, other = read_frames(first, write_raster(tmp_path / "holes.tif", values, nodata=nodata))
    np.testing.assert_array_equal(other.valid, ~HOLE)
    assert difference(one, other, ~HOLE) < 0.1


def test_mask_bands_alpha_and_undeclared_zeros(tmp_path):
    masked = write_raster(tmp_path / "masked.tif", PHOTO, edit=lambda dataset: dataset.write_mask(~HOLE))
    alpha = write_raster(tmp_path / "alpha.tif", np.dstack([PHOTO, 40 * ~HOLE]).astype(np.uint8))
    for frame in read_frames(masked, alpha):
        np.testing.assert_array_equal(frame.valid, ~HOLE)
        np.testing.assert_array_equal(frame.pixels, PHOTO)
    valid = read_frame(write_raster(tmp_path / "clipped.tif", GROUND * ((X > 50) | (Y > 40))[..., None])).valid
    np.testing.assert_array_equal(valid, (X > 53) | (Y > 43))


def test_a_part_is_laid_on_the_first_grid_in_either_order(tmp_path, first):
    part = write_raster(tmp_path / "part.tif", GROUND[70:, 30:90], GRID @ Affine.translation(30, 70))
    for one, other in (read_frames(first, part), read_frames(read_frame(first), part)):
        assert one.georeference == other.georeference and one.georeference.transform == GRID
        np.testing.assert_array_equal(other.valid, (Y >= 70) & (X >= 30) & (X < 90))
        assert difference(one, other, other.valid) < 1
    one, other = read_frames(part, first)
    assert other.shape == (50, 60) and other.valid is None and difference(one, other) == 0


@pytest.mark.parametrize("factor", [3, 7])
def test_a_finer_file_is_averaged(tmp_path, first, factor):
    finer = GROUND.repeat(factor, 0).repeat(factor, 1)
    finer = finer + np.where(np.arange(160 * factor) % factor == factor // 2, 20 * (factor - 1), -20)[:, None]
    path = write_raster(tmp_path / "finer.tif", finer[:-1].astype(np.uint16), GRID @ Affine.scale(1 / factor))
    assert difference(*read_frames(first, path)) < 1.5
    fine, coarse = read_frames(path, first)
    assert difference(fine.resized((12, 16)), coarse.resized((12, 16))) < 1


def in_degrees(path, values):
    grid = Georeference("EPSG:4326", Affine(8e-5, 0, 8.998, 0, -6e-5, 47.855))
    warped = reproject(np.moveaxis(values, -1, 0), Georeference(UTM, GRID), grid, (240, 320), "cubic")
    return write_raster(path, np.moveaxis(warped, 0, -1), grid.transform, grid.crs, nodata=0)


def test_another_crs_is_reprojected(tmp_path, first):
    one, other = read_frames(first, in_degrees(tmp_path / "degrees.tif", GROUND))
    assert other.shape == SHAPE and (other.valid is None or other.valid.mean() > 0.99)
    assert difference(one, other) < 4


@pytest.mark.parametrize(
    ("grid", "crs"),
    [
        (GRID @ Affine.translation(160, 0), UTM),
        (GRID, "EPSG:32755"),
        (Affine(1e-4, 0, -81, 0, -1e-4, 0.1), "EPSG:4326"),
    ],
)
def test_no_shared_ground_is_an_error(tmp_path, first, grid, crs):
    far = write_raster(tmp_path / "far.tif", GROUND, grid, crs)
    for pair in ((first, far), (far, first)):
        with pytest.raises(UserError, match="share no ground"):
            read_frames(*pair)


def test_with_one_georeference_both_are_photos(tmp_path):
    one, other = read_frames(write_raster(tmp_path / "map.tif", PHOTO // 8), PHOTO[:90] // 8)
    assert one.georeference.transform == GRID and other.georeference is None
    np.testing.assert_array_equal(one.pixels[:90], other.pixels)


@pytest.mark.parametrize(
    ("crs", "transform", "metres"),
    [
        (UTM, GRID, 10),
        ("EPSG:4326", Affine(2e-4, 0, 10, 0, -1e-4, 60), 11.15),
        ("EPSG:2263", Affine(1, 0, 1e6, 0, -1, 2e5), 0.3048),
        ("EPSG:3857", Affine(2, 0, 0, 0, -2, 8.4e6), 1),
        ('LOCAL_CS["site",UNIT["foot",0.3048]]', GRID, 3.048),
    ],
)
def test_metres_per_pixel(crs, transform, metres):
    assert Georeference(crs, transform).metres_per_pixel(SHAPE) == pytest.approx(metres, rel=0.005)


def test_jpeg_2000_cog_and_vrt(tmp_path, first):
    jp2 = write_raster(tmp_path / "a.jp2", GROUND, driver="JP2OpenJPEG", reversible=True, quality=100)
    for other in (jp2, jp2.read_bytes(), write_raster(tmp_path / "cog.tif", GROUND, driver="COG")):
        assert difference(*read_frames(first, other)) == 0
    virtual = read_frame(vrt(tmp_path / "a.vrt", first.name, 120))
    assert np.corrcoef(virtual.pixels[..., 0].ravel(), GROUND[:, :120, 0].ravel())[0, 1] > 0.99


def test_a_vrt_may_name_only_local_images(tmp_path, first):
    (tmp_path / "service.xml").write_text("<GDAL_WMS/>")
    vrt(tmp_path / "inner.vrt", "/vsimem/a.tif")
    for source in ("/vsimem/a.tif", "vrt://a.tif", "missing.tif", "service.xml", "inner.vrt", "a.vrt"):
        with pytest.raises(UserError, match="takes pixels from"):
            read_frame(vrt(tmp_path / "a.vrt", source))


def test_limits_are_met_before_anything_is_decoded(tmp_path, first):
    with pytest.raises(UserError, match=r"2\.5 gigapixels"):
        open_pair(vrt(tmp_path / "huge.vrt", first.name, 60_000), first)
    with pytest.raises(UserError, match="160 megapixels"):
        read_frames(vrt(tmp_path / "large.vrt", first.name, 20_000), first)


@pytest.mark.parametrize("kind", ["same grid", "margin", "shifted", "degrees"])
def test_windows_and_overviews_agree_with_the_whole(tmp_path, first, monkeypatch, kind):
    second = {
        "same grid": lambda path: write_raster(path, GROUND * ~HOLE[..., None], nodata=0),
        "margin": lambda path: write_raster(path, GROUND * (X + Y > 70)[..., None]),
        "shifted": lambda path: write_raster(path, GROUND[20:, 40:], GRID @ Affine.translation(40, 20)),
        "degrees": lambda path: in_degrees(path, GROUND),
    }[kind](tmp_path / "second.tif")
    frames = open_pair(first, second)
    assert all(isinstance(frame, Frame) for frame in frames)
    for module in (reading, raster):
        monkeypatch.setattr(module, "WHOLE_PIXELS", 1000)
    monkeypatch.setattr(raster, "_STRIP_PIXELS", 2000)
    monkeypatch.setattr(raster, "_MARGIN_SIDE", 100)
    monkeypatch.setattr(raster, "_BLOCK", (32, 48))
    for frame, lazy in zip(frames, open_pair(first, second), strict=True):
        assert isinstance(lazy, raster.Raster) and (lazy.shape, lazy.bands) == (frame.shape, frame.bands)
        windows = Window(10, 33, 50, 64), Window(100, 150, 64, 64)
        pairs = [(frame.cropped(window), lazy.cropped(window), 0.3) for window in windows]
        for expected, found, tolerance in [*pairs, (frame.resized((30, 40)), lazy.resized((30, 40)), 1.5)]:
            valid = [np.ones(x.shape, bool) if x.valid is None else x.valid for x in (expected, found)]
            assert np.mean(valid[0] != valid[1]) < 0.02 and found.georeference == expected.georeference
            assert difference(expected, found, valid[0] & valid[1]) < tolerance


@pytest.mark.parametrize("placed", [False, True])
def test_a_geotiff_is_written_by_windows(tmp_path, placed):
    place = Georeference(UTM, GRID) if placed else None
    with geotiff_writer(tmp_path / "out.tif", SHAPE, place, np.uint8, 3, nodata=7) as write:
        for window in (Window(0, 0, 120, 100), Window(0, 100, 60, 60)):
            write(window, PHOTO[window.slices])
    expected = cv2.rectangle(PHOTO.copy(), (100, 60), (160, 120), (7, 7, 7), -1)
    with gdal() as rasterio, rasterio.open(tmp_path / "out.tif") as dataset:
        np.testing.assert_array_equal(np.moveaxis(dataset.read(), 0, -1), expected)
        assert dataset.block_shapes[0] == (256, 256) and dataset.compression.name == "deflate"
        assert (dataset.crs, dataset.transform) == ((UTM, GRID) if placed else (None, Affine.identity()))
    assert [path.name for path in tmp_path.iterdir()] == ["out.tif"]


@pytest.mark.parametrize("room", [2_000, 100_000, 155_000])
def test_a_full_disk_is_an_error(tmp_path, room):
    resource = pytest.importorskip("resource")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    noise = np.random.default_rng(0).integers(0, 256, (100, 400))
    resource.setrlimit(resource.RLIMIT_FSIZE, (room, limits[1]))
    try:
        with pytest.raises(OSError), geotiff_writer(tmp_path / "out.tif", (400, 400), None, np.uint8) as write:
            for top in range(0, 400, 100):
                write(Window(top, 0, 100, 400), np.roll(noise, 7 * top) ^ top)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


def test_jpeg_compression_leaves_no_dark_rim_beside_nodata(tmp_path):
    scene = X + Y > 90
    path = write_raster(tmp_path / "lossy.tif", PHOTO * scene[..., None], nodata=0, compress="jpeg")
    valid = read_frame(path).valid
    assert not valid[~scene].any() and valid[X + Y > 100].all()
