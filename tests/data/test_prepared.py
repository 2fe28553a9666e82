"""`prepare` and `views` keep what the folder gives."""

import json
import sys

import numpy as np
import pytest
import rasterio
import rasterio.shutil
from affine import Affine
from support import save

from scdjax.data.sources import open_pairs
from scdjax.data_prep.builder import prepare
from scdjax.data_prep.views import make_views
from scdjax.errors import UserError
from scdjax.images.masks import IGNORE
from scdjax.synthetic.scenes import scene

PHOTO = scene(0, 64).before
LEFT = np.indices((64, 64))[1] < 20


@pytest.fixture
def mixed(tmp_path):
    """A VRT against a GeoTIFF whose nodata value lies in a sidecar, and photos with a LabelMe file."""
    root = tmp_path / "mixed"
    values = np.moveaxis(np.dstack([PHOTO, PHOTO[::-1, :, 0]]), -1, 0).astype(np.uint16) * 9 + 1
    profile = {"width": 64, "height": 64, "count": 4, "dtype": "uint16", "crs": "EPSG:32632"}
    for name, content in (("before/parts/source.tif", values), ("after/20240601.tif", values * ~LEFT)):
        (root / name).parent.mkdir(parents=True)
        with rasterio.open(root / name, "w", transform=Affine(10, 0, 5e5, 0, -10, 5e6), **profile) as file:
            file.write(content)
    rasterio.shutil.copy(root / "before/parts/source.tif", root / "before/20240601.vrt", driver="VRT")
    nodata = "".join(f'<PAMRasterBand band="{n}"><NoDataValue>0</NoDataValue></PAMRasterBand>' for n in range(1, 5))
    (root / "after/20240601.tif.aux.xml").write_text(f"<PAMDataset>{nodata}</PAMDataset>")
    save(root / "mask/20240601.png", np.uint8(255) * LEFT.T)
    save(root / "scored/20240601.png", np.uint8(255) * ~LEFT[:, ::-1])
    for time in ("before", "after"):
        save(root / time / "001_1_00_90.jpg", PHOTO)
    shapes = [{"shape_type": "rectangle", "points": [[3, 2], [9, 6]]}]
    (root / "before/001_1_00_90.json").write_text(json.dumps({"shapes": shapes}))
    return root


def contents(pairs):
    return [
        [pair.name, pair.group, pair.scene, pair.mask(), *(vars(frame) for frame in pair.frames())] for pair in pairs
    ]


@pytest.mark.parametrize("bands", [None, (3, 1, 2)])
def test_a_prepared_set_stands_alone(mixed, tmp_path, caplog, bands):
    expected = {rule: contents(open_pairs(mixed, bands=bands, fold_rule=rule)) for rule in (1, 2)}
    assert not caplog.text
    name, _, _, mask, before, after = expected[2][1]
    assert name == "20240601" and before["georeference"] and (mask == IGNORE).sum() == LEFT.sum()
    np.testing.assert_array_equal(after["valid"], ~LEFT)

    prepare(mixed, tmp_path / "set", bands=bands)
    mixed.rename(tmp_path / "gone")
    for rule in (1, 2):
        np.testing.assert_equal(contents(open_pairs(tmp_path / "set", bands=bands, fold_rule=rule)), expected[rule])
    with pytest.raises(UserError, match="--bands 1,2,4"):
        open_pairs(tmp_path / "set", bands=(1, 2, 4))


def test_without_array_record(mixed, tmp_path, monkeypatch):
    prepare(mixed, tmp_path / "set")
    monkeypatch.setitem(sys.modules, "array_record.python.array_record_module", None)
    with pytest.raises(UserError, match="Windows"):
        prepare(mixed, tmp_path / "other")
    with pytest.raises(UserError, match="Windows"):
        open_pairs(tmp_path / "set")


@pytest.mark.parametrize("kind", [{"headings": 2}, {"yaw": (5, 10)}])
def test_views_keep_nodata_and_ignored_pixels(tmp_path, kind):
    strip = np.hstack([scene(seed, 192).before for seed in range(4)])
    rows = np.indices(strip.shape[:2])[0]
    save(tmp_path / "set/t0/a.png", np.dstack([strip, np.uint8(255) * (rows > 40)]))
    save(tmp_path / "set/t1/a.png", strip)
    save(tmp_path / "set/mask/a.png", np.uint8(255) * (rows > 120))
    save(tmp_path / "set/scored/a.png", np.uint8(255) * (rows < 150))
    assert make_views(str(tmp_path / "set"), tmp_path / "views", **kind)
    for pair in open_pairs(tmp_path / "views"):
        valid, mask = pair.before().valid, pair.mask()
        middle = mask.shape[1] // 2
        assert not valid[0, middle] and valid[-1, middle]
        assert list(dict.fromkeys(mask[:, middle])) == [0, 1, IGNORE]
