"""The size at which a network sees a photo. Training fixes it, and the model file carries it."""

import dataclasses
import math

STEP = 32  # a frozen backbone takes sizes that are multiples of this
ENLARGEMENT = 2.2  # enlarged more, a small photo is so blurred that its features hardly tell things apart
PHOTO_PIXELS = 12_600_000  # a phone's photo. A larger image is shrunk no more than that one is, and then tiled


@dataclasses.dataclass(frozen=True)
class Sizing:
    view: str
    """`resize`: a square of `size`. `patches`: a short side of `size`. `crop`: as it is. `area`: `size`^2 pixels."""
    size: int

    @classmethod
    def choose(cls, view: str, size: int, shape: tuple[int, ...]) -> "Sizing":
        """Settles the view `auto`: panoramas are cut into patches, and other photos are resized."""
        return cls(("patches" if max(shape) >= 2 * min(shape) else "resize") if view == "auto" else view, size)

    def shape(self, height: int, width: int) -> tuple[int, int]:
        size = self.size * max(1.0, math.sqrt(height * width / PHOTO_PIXELS))
        view = self.choose(self.view, self.size, (height, width)).view
        if view == "resize":
            return round(size), round(size)
        if view == "area":
            while size > ENLARGEMENT * math.sqrt(height * width):
                size /= math.sqrt(2)
            # Aspect ratios snap to powers of the root of two, so that a few compiled shapes serve every photo.
            stretch = 2 ** (round(2 * math.log2(width / height)) / 4)
            return _whole(size / stretch), _whole(size * stretch)
        factor = size / min(height, width) if view == "patches" else 1.0
        return round(height * factor), round(width * factor)

    def tile(self, shape: tuple[int, ...]) -> tuple[int, int]:
        """How much of a resized photo the network sees at once."""
        height, width = shape[:2]
        if self.view == "area" and height % STEP == width % STEP == 0 and height * width <= 1.5 * self.size**2:
            return height, width
        side = _whole(self.size) if self.view == "area" else self.size
        return side, side


def _whole(length: float) -> int:
    return max(1, round(length / STEP)) * STEP
