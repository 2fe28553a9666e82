"""Files for the tests of `scdjax.images`."""

import numpy as np
from affine import Affine
from PIL import ExifTags, Image

from scdjax.images.gdal import gdal
from scdjax.synthetic.scenes import scene

PHOTO = scene(0, 160).before[:120]
UTM = "EPSG:32632"
GRID = Affine(10, 0, 500_000, 0, -10, 5_300_000)


def orientation(tag):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = tag
    return exif


def write_raster(path, values, transform=GRID, crs=UTM, driver="GTiff", edit=None, **options):
    """`values` is (height, width[, band]). `edit` is called with the open dataset."""
    bands = np.moveaxis(np.atleast_3d(values), -1, 0)
    count, height, width = bands.shape
    place = {"transform": transform, "crs": crs} if transform else {}
    with (
        gdal() as rasterio,
        rasterio.open(path, "w", driver, width, height, count, dtype=bands.dtype, **place, **options) as dataset,
    ):
        dataset.write(bands)
        if edit:
            edit(dataset)
    return path
