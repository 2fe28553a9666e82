"""How a photo is brought to the size at which a network sees it. Training fixes that, and the model file holds it."""

import dataclasses
import math
from typing import Self

from scdjax.geometry.window import Shape


@dataclasses.dataclass(frozen=True)
class Sizing:
    mode: str
    """A config's `data.view`. `resize`: a square of `size`. `patches`: a short side of `size`. `crop`: as it is.
    `area`: `size`^2 pixels. `auto`: `patches` for panoramas, and else `resize`."""
    size: int
    multiple: int = 32
    """Of the sides in the mode `area`: the coarsest stride of a usual encoder."""
    max_enlargement: float = 2.2
    """Enlarged more, a small photo is so blurred that its features hardly tell things apart. Set on scenes of 64 px."""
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

    def settled(self, shape: Shape) -> Self:
        """With the mode `auto` decided for a photo of this shape."""
        if self.mode != "auto":
            return self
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
            while size > self.max_enlargement * math.sqrt(height * width):
                size /= math.sqrt(2)
            # Aspect ratios snap to powers of the root of two, so that a few compiled shapes serve every photo.
            stretch = 2 ** (round(2 * math.log2(width / height)) / 4)
            return self._rounded(size / stretch), self._rounded(size * stretch)
        factor = size / min(height, width) if mode == "patches" else 1.0
        return round(height * factor), round(width * factor)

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
