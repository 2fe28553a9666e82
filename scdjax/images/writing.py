"""Arrays to image files."""

import contextlib
import os
from collections.abc import Callable, Iterator
from pathlib import Path

import cv2
import numpy as np
from numpy.typing import DTypeLike

from scdjax.geometry.window import Shape, Window
from scdjax.images.gdal import gdal
from scdjax.images.georeference import Georeference

_TILE = 256  # pixels a side. A window that is a multiple of it is compressed once
_NO_SIDECAR = {"GDAL_PAM_ENABLED": "NO"}


def encode(image: np.ndarray, suffix: str = ".png") -> bytes:
    """OpenCV writes PNG several times faster than Pillow does."""
    return cv2.imencode(suffix, cv2.cvtColor(image, cv2.COLOR_RGB2BGR) if image.ndim == 3 else image)[1].tobytes()


def _check_whole(path: Path) -> None:
    """GDAL writes cached tiles when it likes, and then only logs a full disk."""
    size = path.stat().st_size
    with gdal() as rasterio, rasterio.open(path, driver="GTiff") as dataset:
        for (row, column), _ in dataset.block_windows(1):
            start, length = (
                int(dataset.get_tag_item(f"BLOCK_{key}_{column}_{row}", "TIFF", 1) or 0) for key in ("OFFSET", "SIZE")
            )
            if not length or start + length > size:
                raise OSError(f"{path} could not be written whole. The disk may be full.")


@contextlib.contextmanager
def geotiff_writer(
    path: str | os.PathLike[str],
    shape: Shape,
    georeference: Georeference | None,
    dtype: DTypeLike,
    channels: int = 1,
    nodata: float | None = None,
) -> Iterator[Callable[[Window, np.ndarray], None]]:
    """Gives `write(window, array)` for a new tiled and compressed TIFF. What is never written is `nodata`, or 0.

    An array is (height, width) or (height, width, channels). A failure to write is an OSError.

    Example:
        >>> with geotiff_writer("mask.tif", frame.shape, frame.georeference, np.uint8) as write:  # doctest: +SKIP
        ...     write(Window(0, 0, *mask.shape), mask)
    """
    place = {"crs": georeference.crs, "transform": georeference.transform} if georeference else {}
    layout = {"tiled": True, "blockxsize": _TILE, "blockysize": _TILE, "compress": "deflate", "bigtiff": "if_safer"}
    # GDAL's own way to replace a file also deletes whatever it takes for that file's sidecars.
    (target := Path(path).absolute()).write_bytes(b"")
    with gdal(**_NO_SIDECAR) as rasterio:
        dataset = rasterio.open(
            target, "w", "GTiff", shape[1], shape[0], channels, dtype=np.dtype(dtype), nodata=nodata, **place, **layout
        )

    def write(window: Window, array: np.ndarray) -> None:
        if array.shape[:2] != window.shape:  # GDAL would resample it
            raise ValueError(f"An array of {array.shape} does not fill {window}.")
        bands = np.moveaxis(np.atleast_3d(array), -1, 0).astype(dtype, copy=False)
        with gdal(**_NO_SIDECAR):
            dataset.write(bands, window=tuple((part.start, part.stop) for part in window.slices))

    try:
        yield write
    finally:
        with gdal(**_NO_SIDECAR):
            dataset.close()
    _check_whole(target)
