"""Photo files to uint8 RGB arrays."""

import io
import os

import numpy as np
from PIL import ExifTags, Image

from scdjax.errors import UserError

SUFFIXES = {
    ".png", ".jpg", ".jpeg", ".jfif", ".bmp", ".tif", ".tiff", ".webp", ".ppm", ".pgm", ".gif", ".avif", ".heic",
}  # fmt: skip
MAX_PIXELS = 160_000_000
MAX_SIDE = 32_000  # OpenCV's warps index with 16 bits

_TURNS = dict(
    enumerate(
        ("FLIP_LEFT_RIGHT", "ROTATE_180", "FLIP_TOP_BOTTOM", "TRANSPOSE", "ROTATE_270", "TRANSVERSE", "ROTATE_90"), 2
    )
)

ImageLike = str | os.PathLike[str] | bytes | Image.Image | np.ndarray


def _name(source: ImageLike) -> str:
    return os.fspath(source) if isinstance(source, str | os.PathLike) else "The image"


def _check_size(width: int, height: int, name: object) -> None:
    if not 0 < width * height <= MAX_PIXELS or max(width, height) > MAX_SIDE:
        raise UserError(
            f"{name} is {width}x{height}. The limits are {MAX_PIXELS // 10**6} megapixels and {MAX_SIDE} pixels a "
            "side, and it cannot be empty."
        )


def _upright(image: Image.Image) -> Image.Image:
    """Pillow's `exif_transpose` also writes the tags anew, and fails on a camera's mistyped one."""
    image.load()
    turn = _TURNS.get(image.getexif().get(ExifTags.Base.Orientation, 1))
    return image.transpose(Image.Transpose[turn]) if turn else image


def decode(source: str | os.PathLike[str] | bytes | Image.Image) -> Image.Image:
    """The picture as a viewer shows it: loaded whole, with its EXIF rotation applied."""
    name = _name(source)
    try:
        if isinstance(source, Image.Image):
            _check_size(*source.size, name)
            return _upright(source)
        with Image.open(io.BytesIO(source) if isinstance(source, bytes) else source) as image:
            _check_size(*image.size, name)
            return _upright(image)
    except Image.DecompressionBombError:
        raise UserError(f"{name} is over the limit of {MAX_PIXELS // 10**6} megapixels. Cut it into parts.") from None
    except FileNotFoundError:
        raise UserError(f"{name} does not exist.") from None
    except (OSError, ValueError, SyntaxError) as error:
        raise UserError(f"{name} is no readable image ({error}). Save it again as PNG or JPEG, or remove it.") from None


def read_image(source: ImageLike) -> np.ndarray:
    """(height, width, 3) uint8, whatever the file's colour mode and depth."""
    if isinstance(source, np.ndarray):
        if source.dtype != np.uint8 or source.ndim < 2 or source.shape[2:] not in ((), (1,), (3,), (4,)):
            raise UserError(f"An image array must be uint8 (height, width, 3), not {source.dtype} {source.shape}.")
        _check_size(source.shape[1], source.shape[0], "The array")
        pixels = np.atleast_3d(source)
        return np.ascontiguousarray(pixels.repeat(3, 2) if pixels.shape[2] == 1 else pixels[..., :3])
    image = decode(source)
    if image.mode == "F":
        raise UserError(f"{_name(source)} holds floating-point values of unknown range. Save it with 8 or 16 bits.")
    if image.mode.startswith("I"):  # Pillow's `convert` clips 16-bit grey in place of scaling it
        image = Image.fromarray((np.asarray(image) >> 8).clip(0, 255).astype(np.uint8))
    pixels = np.asarray(image if image.mode == "RGB" else image.convert("RGB"))
    if 0 < pixels.max() < 16:
        raise UserError(
            f"{_name(source)} is all but black. If it has 12-bit values in 16 bits, stretch them to fill those."
        )
    return pixels
