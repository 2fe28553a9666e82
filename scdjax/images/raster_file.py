"""TIFF, JPEG 2000 and VRT files, read by windows."""

import contextlib
import io
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path

import numpy as np
from PIL import Image

from scdjax.errors import UserError
from scdjax.geometry.window import Shape, Window
from scdjax.images.bands import Bands, check_bands, choose_bands, describe_bands
from scdjax.images.exif import orientation_of, parse_time, time_of
from scdjax.images.formats import File, format_of, open_binary
from scdjax.images.gdal import gdal
from scdjax.images.georeference import Georeference
from scdjax.images.photos import fits_in_memory
from scdjax.images.samples import Samples, all_of, measured
from scdjax.images.vrt import check_sources

MAX_RASTER_PIXELS = 2_500_000_000

_RGB = ["red", "green", "blue"]
_PHOTO_COLOURS = (["gray"], ["palette"], ["gray", "alpha"], _RGB, [*_RGB, "alpha"])  # GDAL shows CMYK as RGBA
_GIS_COMPRESSIONS = ("LERC", "ZSTD", "WEBP", "JXL")  # Pillow's libtiff may be built without these
_CLASSIC_TIFF = (b"II*\0", b"MM\0*")


def _tiff_tags(file: File) -> Image.Exif:
    """GDAL does not tell the orientation. Cameras write no BigTIFF."""
    tags = Image.Exif()
    with open_binary(file) as stream:
        if stream.read(4) in _CLASSIC_TIFF:
            stream.seek(0)
            tags.load_from_fp(stream)
            time_of(tags)  # loads the nested tags while the file is open
    return tags


class RasterFile:
    """An open raster, with its bands chosen. Nothing is decoded until it is asked for."""

    def __init__(self, file: File, name: str, bands: Bands | None = None) -> None:
        self.name, driver = name, format_of(file)
        if driver == "VRT":
            check_sources(file, name)
        with self._reading(), gdal() as rasterio:
            dataset = rasterio.open(
                io.BytesIO(file) if isinstance(file, bytes) else Path(file).resolve(), driver=driver
            )
            self._dataset = dataset
            self.shape: Shape = dataset.shape
            if dataset.height * dataset.width > MAX_RASTER_PIXELS:
                raise UserError(
                    f"{name} is {dataset.width}x{dataset.height}, and the limit for a raster is "
                    f"{MAX_RASTER_PIXELS / 1e9} gigapixels. Cut it into parts."
                )
            colours = [kind.name for kind in dataset.colorinterp]
            self._bands = (
                choose_bands(colours, dataset.descriptions)
                if bands is None
                else check_bands(bands, dataset.count, name)
            )
            first = self._bands[0]
            self._alpha = next((b for b, kind in enumerate(colours, 1) if kind == "alpha" and b not in self._bands), 0)
            self._has_mask = [flag.name for flag in dataset.mask_flag_enums[first - 1]] == ["per_dataset"]
            self._palette = None
            if colours[first - 1] == "palette" and len(self._bands) == 1:
                self._palette = np.array([colour[:3] for colour in dataset.colormap(first).values()], np.uint8).T
            placed = dataset.crs and not dataset.transform.is_identity and not dataset.transform.is_degenerate
            self.georeference = Georeference(dataset.crs.to_wkt(), dataset.transform) if placed else None
            self.nodata: float | None = dataset.nodatavals[first - 1]
            self.has_overviews = bool(dataset.overviews(first))
            self.bands: str | None = describe_bands(self._bands, dataset.count)
            tags = _tiff_tags(file)
            self.time = time_of(tags) or parse_time(dataset.tags().get("TIFFTAG_DATETIME"))
            self.orientation = orientation_of(Image.Exif() if placed else tags)
            compression = dataset.tags(ns="IMAGE_STRUCTURE").get("COMPRESSION", "")
            self.is_lossy = "JPEG" in compression
            self.is_photo = (
                driver != "VRT"
                and not (placed or self._has_mask or compression.startswith(_GIS_COMPRESSIONS))
                and self.nodata is None
                and dataset.dtypes[0] == "uint8"
                and colours in _PHOTO_COLOURS
                and fits_in_memory(self.shape)
            )
            """Whether it is an ordinary 8-bit picture, which Pillow reads as viewers show it."""

    @cached_property
    def dtype(self) -> np.dtype:
        """Of its `samples`."""
        return self.samples(Window(0, 0, 1, 1)).values.dtype

    @contextlib.contextmanager
    def _reading(self) -> Iterator[None]:
        with gdal() as rasterio:
            try:
                yield
            except (rasterio.errors.RasterioError, rasterio.errors.CRSError) as error:
                raise UserError(
                    f"{self.name} is no readable image ({error.__cause__ or error}). Save it again, or remove it."
                ) from None

    def _read(self, bands: Bands, window: Window, shape: Shape | None, masks: bool = False) -> np.ndarray:
        dataset, ranges = self._dataset, tuple((part.start, part.stop) for part in window.slices)
        read = dataset.read_masks if masks else dataset.read
        with self._reading():
            if len({dataset.dtypes[band - 1] for band in bands}) > 1:  # as in a VRT that stacks unlike files
                return np.stack([read(band, window=ranges, out_shape=shape) for band in bands])
            return read(list(bands), window=ranges, out_shape=(len(bands), *(shape or window.shape)))

    def values(self, window: Window, shape: Shape | None = None) -> np.ndarray:
        """(band, height, width) as stored, thinned out to `shape`. Complex values give their magnitude."""
        values = self._read(self._bands, window, shape)
        return np.abs(values) if values.dtype.kind == "c" else values

    def colours(self, values: np.ndarray) -> np.ndarray:
        """The values, looked up in the file's palette if it has one."""
        return values if self._palette is None else self._palette.take(values[0], axis=1, mode="clip")

    def alpha(self, window: Window, shape: Shape | None = None) -> np.ndarray | None:
        """The alpha band, if there is one."""
        return self._read((self._alpha,), window, shape)[0] if self._alpha else None

    def unmasked(self, window: Window, shape: Shape | None = None) -> np.ndarray | None:
        """Where the file's own mask band, if it has one, says that there is data."""
        return self._read(self._bands[:1], window, shape, masks=True)[0] > 0 if self._has_mask else None

    def samples(self, window: Window, shape: Shape | None = None) -> Samples:
        """The chosen bands within a window, thinned out to `shape`, and which pixels hold data."""
        values, alpha, declared = self.values(window, shape), self.alpha(window, shape), None
        if self.nodata is not None:
            # One band of a dark or a bright pixel may well reach the end of its range.
            reachable = self.nodata == 0 or values.dtype == np.uint8
            declared = (values != self.nodata).any(0) if reachable else (values != self.nodata).all(0)
        # GDAL calls any fourth 8-bit band alpha, near infrared too, so only its zeros count.
        opaque = None if alpha is None else alpha > 0
        return Samples(self.colours(values), all_of(declared, opaque, self.unmasked(window, shape), measured(values)))
