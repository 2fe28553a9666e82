"""How a photo is brought to the size at which a network sees it. Training fixes that, and the model file holds it."""

import dataclasses
import math
import statistics
from collections.abc import Sequence
from typing import Self

from scdjax.geometry.window import Shape

MAX_SCALE = 8
_SAME_SCALE = 1.15  # a network does not tell scales this near apart, and the usual shapes are compiled already


def scaled(shape: Shape, factor: float) -> Shape:
    return max(1, round(shape[0] * factor)), max(1, round(shape[1] * factor))


@dataclasses.dataclass(frozen=True)
class Sizing:
    mode: str
    """A config's `data.view`. `resize`: a square of `size`. `patches`: a short side of `size`. `crop`: as it is.
    `area`: `size`^2 pixels. `auto`: `crop` for georeferenced rasters, `patches` for panoramas, else `resize`."""
    size: int
    multiple: int = 32
    """Of the sides in the mode `area`: the coarsest stride of a usual encoder."""
    max_enlargement: float = 2.2
    """Enlarged more, a small photo is so blurred that its features hardly tell things apart. Set on scenes of 64 px."""
    least_size: int = 96
    """But it is enlarged to about this side, six cells, whatever the blur: a head compares each cell with others."""
    photo_pixels: int = 12_600_000
    """A phone's photo. A larger image is shrunk no more than that one is, and then tiled."""
    panorama_aspect: float = 2.0
    """From this ratio of its sides on, a photo would be squeezed too much by a square."""
    max_tile_area: float = 1.5
    """In the mode `area`, a photo of up to this many times `size`^2 pixels is one tile; rounding adds less."""
    tile_overlap: float = 0.25
    """As a share of a tile's side."""
    matching_size: int = 448
    """The aligner's deep features are of this many pixels squared: 28 cells a side."""
    oversampling: float = 1.25
    """A photo is warped from this many times the network's resolution, which makes up for bilinear blur."""
    fade: float = 48
    """Pixels over which the photos fade into each other outside the common view: three cells of stride 16. A sharp
    join would hide the changes beside it, which would find their match just across it."""
    mirror_beyond_view: bool = True
    """Whether the second photo is mirrored beyond its frame while it fades, or filled from the first as nodata is. A
    detector of small changes takes the mirror image for one."""
    metres_per_pixel: float | None = None
    """The ground resolution at which the network saw its training rasters, if they were georeferenced."""
    min_raster_scale: float = 1.0
    """Without that, a georeferenced raster is resized by at least this factor, whatever its size: its objects do not
    grow with it, as a photo's do. Training sets it to the factor by which it resized its images."""
    zoom: float = 1.0
    """A photo that was shrunk is looked at again this many times as large, where that can pay: see `inference.zoom`.
    Only a network that has seen things of every size can make use of it."""
    block: int = 2304
    """A raster that is read by windows is compared in blocks of about this side, at the network's scale."""
    block_margin: int = 128
    """What the network sees beyond a block's edges: eight cells of stride 16."""

    def settled(self, shape: Shape, *, georeferenced: bool = False) -> Self:
        """With the mode `auto` decided for a photo of this shape."""
        if self.mode != "auto":
            return self
        if georeferenced and self.min_raster_scale and min(shape) > self.size:
            return dataclasses.replace(self, mode="crop")
        return dataclasses.replace(
            self, mode="patches" if max(shape) >= self.panorama_aspect * min(shape) else "resize"
        )

    def shape(self, height: int, width: int) -> Shape:
        """To which a photo is resized."""
        size = self.size * max(1.0, math.sqrt(height * width / self.photo_pixels))
        mode = self.settled((height, width)).mode
        if mode == "resize":
            return round(size), round(size)
        if mode == "area":
            while size > max(self.max_enlargement * math.sqrt(height * width), self.least_size * math.sqrt(2)):
                size /= math.sqrt(2)
            # Aspect ratios snap to powers of the root of two, so that a few compiled shapes serve every photo.
            stretch = 2 ** (round(2 * math.log2(width / height)) / 4)
            return self._rounded(size / stretch), self._rounded(size * stretch)
        factor = size / min(height, width) if mode == "patches" else 1.0
        return round(height * factor), round(width * factor)

    def raster_shape(self, shape: Shape, metres_per_pixel: float | None) -> Shape:
        """To which a georeferenced raster of this ground resolution is resized."""
        usual = self.shape(*shape)
        usual_scale = math.sqrt(math.prod(usual) / math.prod(shape))
        scale = max(usual_scale, self.min_raster_scale)
        if metres_per_pixel and self.metres_per_pixel:
            scale = min(metres_per_pixel / self.metres_per_pixel, MAX_SCALE)
        return usual if abs(math.log(scale / usual_scale)) < math.log(_SAME_SCALE) else scaled(shape, scale)

    def after_training_on(self, images: Sequence[tuple[Shape, float | None]]) -> Self:
        """With the scale at which it shows images of these shapes and ground resolutions, in the median."""
        scales = [math.sqrt(math.prod(self.shape(*shape)) / math.prod(shape)) for shape, _ in images]
        ground = [metres / scale for (_, metres), scale in zip(images, scales, strict=True) if metres]
        metres_per_pixel = statistics.median(ground) if ground else None
        return dataclasses.replace(self, metres_per_pixel=metres_per_pixel, min_raster_scale=statistics.median(scales))

    def tile(self, shape: Shape) -> Shape:
        """How much of a resized photo the network sees at once."""
        height, width = shape
        if self.mode != "area":
            return self.size, self.size
        if height % self.multiple == width % self.multiple == 0 and height * width <= self.max_tile_area * self.size**2:
            return height, width
        return self._rounded(self.size), self._rounded(self.size)

    def _rounded(self, length: float) -> int:
        return max(1, round(length / self.multiple)) * self.multiple
