"""Photo files, PIL images and arrays, decoded whole."""

import contextlib
import dataclasses
import datetime
from collections.abc import Iterator

import cv2
import numpy as np
from PIL import Image

from scdjax.errors import UserError
from scdjax.geometry.window import Shape, Window
from scdjax.images.exif import UPRIGHT, orientation_of, time_of, turn_upright
from scdjax.images.formats import File, format_of, name_of, open_binary
from scdjax.images.georeference import Georeference
from scdjax.images.samples import Samples, all_of, measured

SUFFIXES = {
    ".png", ".jpg", ".jpeg", ".jfif", ".bmp", ".webp", ".ppm", ".pgm", ".gif", ".avif", ".heic", ".heif", ".hif",
    ".tif", ".tiff", ".jp2", ".j2k", ".jpx", ".jpf", ".vrt",
}  # fmt: skip
MAX_PIXELS = 160_000_000
MAX_SIDE = 32_000  # OpenCV's warps index with 16 bits

_TURNS = dict(
    enumerate(
        ("FLIP_LEFT_RIGHT", "ROTATE_180", "FLIP_TOP_BOTTOM", "TRANSPOSE", "ROTATE_270", "TRANSVERSE", "ROTATE_90"), 2
    )
)


@dataclasses.dataclass(frozen=True, eq=False)
class Photo:
    """An upright picture in memory, with its file's own depth. It is read as a `RasterFile` is."""

    name: str
    colour: np.ndarray
    """(height, width, 3), or (height, width, 1) for grey beyond 8 bits."""
    valid: np.ndarray | None = None
    time: datetime.datetime | None = None
    bands: str | None = None
    georeference: Georeference | None = None
    has_overviews = is_lossy = False

    @property
    def shape(self) -> Shape:
        return self.colour.shape[0], self.colour.shape[1]

    @property
    def dtype(self) -> np.dtype:
        return self.colour.dtype

    def samples(self, window: Window, shape: Shape | None = None) -> Samples:
        """The values within a window, thinned out to `shape`."""
        part: tuple = window.slices
        if shape not in (None, window.shape):
            steps = zip(window[:2], window.shape, shape, strict=True)
            part = np.ix_(*(start + ((np.arange(new) + 0.5) * old / new).astype(int) for start, old, new in steps))
        return Samples(np.moveaxis(self.colour[part], -1, 0), None if self.valid is None else self.valid[part])


def fits_in_memory(shape: Shape) -> bool:
    """Whether an image is within the limits for being read whole."""
    return 0 < shape[0] * shape[1] <= MAX_PIXELS and max(shape) <= MAX_SIDE


def check_size(shape: Shape, name: str) -> None:
    """Raises a UserError unless the image can be read whole."""
    if not fits_in_memory(shape):
        raise UserError(
            f"{name} is {shape[1]}x{shape[0]}. The limits for an image that is read whole are {MAX_PIXELS // 10**6} "
            f"megapixels and {MAX_SIDE} pixels a side, and it cannot be empty."
        )


@contextlib.contextmanager
def opened(source: File | Image.Image, name: str) -> Iterator[Image.Image]:
    """The image with only its header read. A failure to decode it within the block is a UserError."""
    try:
        with contextlib.ExitStack() as stack:
            if isinstance(source, Image.Image):
                image = source
            elif format_of(source) == "HEIF":
                from pi_heif import HeifImageFile  # used directly, it registers nothing with Pillow

                image = HeifImageFile(stack.enter_context(open_binary(source)))
            else:
                image = Image.open(stack.enter_context(open_binary(source)))
            check_size((image.height, image.width), name)
            yield image
    except Image.DecompressionBombError:
        raise UserError(
            f"{name} is over the limit of {MAX_PIXELS // 10**6} megapixels. Cut it into parts, or save it as a GeoTIFF."
        ) from None
    except (OSError, ValueError, SyntaxError, EOFError, RuntimeError) as error:
        cause = "unknown format" if isinstance(error, Image.UnidentifiedImageError) else str(error).strip()
        raise UserError(f"{name} is no readable image ({cause}). Save it again as PNG or JPEG, or remove it.") from None


def _upright(image: Image.Image) -> Image.Image:
    """Pillow's `exif_transpose` also writes the tags anew, and fails on a camera's mistyped one."""
    image.load()
    orientation = orientation_of(image.getexif())
    return image if orientation == UPRIGHT else image.transpose(Image.Transpose[_TURNS[orientation]])


def decode(source: File | Image.Image) -> Image.Image:
    """The picture as a viewer shows it: loaded whole, with its EXIF rotation applied."""
    with opened(source, name_of(source)) as image:
        return _upright(image)


def _has_deep_colour(image: Image.Image) -> bool:
    """Whether the file has 16-bit colour, of which Pillow would keep the upper 8 bits."""
    if image.format not in ("PNG", "PPM") or image.mode not in ("RGB", "RGBA"):
        return False
    layout = image.tile[0][3]  # type: ignore[attr-defined]
    return ";16" in layout if isinstance(layout, str) else layout[-1] > 255


def colour_and_alpha(source: File | Image.Image, image: Image.Image) -> tuple[np.ndarray, np.ndarray | None]:
    """The upright values (height, width, 1 or 3) of an `opened` image at their full depth, and any alpha."""
    if not isinstance(source, Image.Image) and _has_deep_colour(image):
        image.load()  # Pillow names a file's damage; OpenCV does not
        with open_binary(source) as stream:
            values = cv2.imdecode(np.frombuffer(stream.read(), np.uint8), cv2.IMREAD_UNCHANGED)
        if values is None:
            raise ValueError("its data are damaged")
        values = turn_upright(values, orientation_of(image.getexif()))
        return values[..., 2::-1], values[..., 3] if values.shape[2] == 4 else None
    image = _upright(image)
    if image.mode == "F" or image.mode.startswith("I"):
        grey = np.asarray(image)[..., None]
        return grey.astype(grey.dtype.newbyteorder("="), copy=False), None
    alpha = np.asarray(image.convert("RGBA").getchannel("A")) if image.has_transparency_data else None
    if alpha is not None and image.mode == "P":
        image = image.convert("RGBA")
    return np.asarray(image if image.mode == "RGB" else image.convert("RGB")), alpha


def _opaque(alpha: np.ndarray | None) -> np.ndarray | None:
    """Not transparent, and not the half-transparent rim of that, which resampling has mixed with the fill."""
    if alpha is None or alpha.all():
        return None
    return (cv2.erode(np.ascontiguousarray(alpha), np.ones((3, 3), np.uint8)) > 0) | (alpha == max(alpha.max(), 1))


def read_photo(source: File | Image.Image | np.ndarray, name: str) -> Photo:
    """Decodes anything that Pillow or libheif reads, or takes a uint8 array of grey, RGB or RGBA."""
    if isinstance(source, np.ndarray):
        if source.dtype != np.uint8 or source.ndim < 2 or source.shape[2:] not in ((), (1,), (3,), (4,)):
            raise UserError(f"{name} must be a uint8 array (height, width, 3), not {source.dtype} {source.shape}.")
        check_size((source.shape[0], source.shape[1]), name)
        pixels = np.atleast_3d(source)
        colour = np.ascontiguousarray(pixels.repeat(3, 2) if pixels.shape[2] == 1 else pixels[..., :3])
        return Photo(name, colour, _opaque(pixels[..., 3] if pixels.shape[2] == 4 else None))
    with opened(source, name) as image:
        time = time_of(image.getexif()) if image.format == "TIFF" else None  # loading closes a TIFF's nested tags
        colour, alpha = colour_and_alpha(source, image)
        valid = all_of(_opaque(alpha), measured(np.moveaxis(colour, -1, 0)))
        return Photo(name, colour, valid, time or time_of(image.getexif()))


def read_image(source: File | Image.Image | np.ndarray) -> np.ndarray:
    """The upright pixels (height, width, 3) of an 8-bit picture, such as scdjax writes. `read_frame` takes any."""
    photo = read_photo(source, name_of(source))
    if photo.colour.dtype != np.uint8:
        raise UserError(f"{photo.name} has more than 8 bits a value. Read it with `read_frame`.")
    return photo.colour
