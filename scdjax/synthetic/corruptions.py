"""The 15 common corruptions of Hendrycks and Dietterich (2019), at any image size.

The strengths are those of the `imagecorruptions` package. Each function takes float32 RGB from 0 to 1, a generator and
the numbers of one severity. They run on the host: each is one or two OpenCV calls, which no image size has to compile.
"""

import io
from collections.abc import Callable

import cv2
import numpy as np
from numpy.random import Generator
from PIL import Image

from scdjax.geometry.camera import pixel_grid

SEVERITIES = (1, 2, 3, 4, 5)


def _gaussian(x: np.ndarray, sigma: float) -> np.ndarray:
    return cv2.GaussianBlur(x, (0, 0), sigma, borderType=cv2.BORDER_REPLICATE)


def _enlarged(x: np.ndarray, factor: float) -> np.ndarray:
    """About the centre, within the same frame."""
    height, width = x.shape[:2]
    matrix = cv2.getRotationMatrix2D(((width - 1) / 2, (height - 1) / 2), 0, factor)
    return cv2.warpAffine(x, matrix, (width, height), borderMode=cv2.BORDER_REPLICATE)


def _streaked(x: np.ndarray, radius: int, sigma: float, degrees: float) -> np.ndarray:
    """A trail on one side that fades like a Gaussian."""
    steps = np.arange(2 * radius + 1)
    columns, rows = (np.rint(2 * radius + steps * f(np.radians(degrees))).astype(int) for f in (np.cos, np.sin))
    kernel = np.zeros((4 * radius + 1,) * 2, np.float32)
    np.add.at(kernel, (rows, columns), np.exp(-0.5 * (steps / sigma) ** 2))
    return cv2.filter2D(x, -1, kernel / kernel.sum(), borderType=cv2.BORDER_REPLICATE)


def _clouds(rng: Generator, shape: tuple[int, ...], decay: float) -> np.ndarray:
    """Midpoint displacement, from 0 to 1. Each octave is `decay` times fainter than the one before."""
    field = np.zeros((1, 1), np.float32)
    for octave in range((max(shape[:2]) - 1).bit_length()):
        for _ in range(2):  # the rows, then the columns
            middle = (field + np.roll(field, -1, 0)) / 2 + (rng.random(field.shape, np.float32) - 0.5) / decay**octave
            field = np.stack([field, middle], 1).reshape(2 * len(field), -1).T
    return cv2.normalize(field, None, 0, 1, cv2.NORM_MINMAX)[: shape[0], : shape[1], None]


def _bytes(x: np.ndarray) -> np.ndarray:
    return np.rint(255 * x.clip(0, 1)).astype(np.uint8)


def gaussian_noise(x: np.ndarray, rng: Generator, deviation: float) -> np.ndarray:
    return x + deviation * rng.standard_normal(x.shape, np.float32)


def shot_noise(x: np.ndarray, rng: Generator, photons: float) -> np.ndarray:
    return rng.poisson(photons * x) / photons


def impulse_noise(x: np.ndarray, rng: Generator, share: float) -> np.ndarray:
    draw = rng.random(x.shape, np.float32)
    return np.where(draw < share, draw < share / 2, x)


def defocus_blur(x: np.ndarray, rng: Generator, radius: int, softness: float) -> np.ndarray:
    offsets = np.arange(-radius - 1, radius + 2)
    disc = _gaussian((np.hypot(offsets, offsets[:, None]) <= radius).astype(np.float32), softness)
    return cv2.filter2D(x, -1, disc / disc.sum())


def glass_blur(x: np.ndarray, rng: Generator, sigma: float, reach: int, rounds: int) -> np.ndarray:
    """Each pixel takes a neighbour's value, from the last to the first, so that it may take one that was taken."""
    height, width = x.shape[:2]
    x, own = _gaussian(x, sigma).reshape(-1, 3), np.arange(height * width)
    for _ in range(rounds):
        rows, columns = np.mgrid[:height, :width] + rng.integers(-reach, reach, (2, height, width))
        source = (rows.clip(0, height - 1) * width + columns.clip(0, width - 1)).ravel()
        # Follow each chain through the pixels that were served earlier, doubling the stride each time.
        end = np.where(source > own, source, own)
        while not np.array_equal(further := end[end], end):
            end = further
        x = x[source[end]]
    return _gaussian(x.reshape(height, width, 3), sigma)


def motion_blur(x: np.ndarray, rng: Generator, radius: int, sigma: float) -> np.ndarray:
    return _streaked(x, radius, sigma, rng.uniform(-45, 45))


def zoom_blur(x: np.ndarray, rng: Generator, count: int, step: float) -> np.ndarray:
    return sum((_enlarged(x, 1 + step * index) for index in range(count)), x) / (count + 1)


def snow(
    x: np.ndarray, rng: Generator, mean: float, flake: float, cut: float, radius: int, sigma: float, clear: float
) -> np.ndarray:
    field = _enlarged(mean + 0.3 * rng.standard_normal(x.shape[:2], np.float32), flake)
    flakes = _streaked(np.minimum(field, 1) * (field >= cut), radius, sigma, rng.uniform(-135, -45))
    whitened = np.maximum(x, 0.5 + 1.5 * cv2.cvtColor(x, cv2.COLOR_RGB2GRAY)[..., None])
    return clear * x + (1 - clear) * whitened + (flakes + flakes[::-1, ::-1])[..., None]


def frost(x: np.ndarray, rng: Generator, clear: float, iced: float) -> np.ndarray:
    """The original lays one of six photos over the image. This draws needles of ice, as bright and as rough."""
    seeds = (rng.random((3, *x.shape[:2]), np.float32) < 0.02).astype(np.float32)
    needles = sum(_streaked(layer, 8, 6, rng.uniform(0, 360)) for layer in seeds)
    patches = _clouds(rng, x.shape, 1.5)
    ice = rng.uniform(0.15, 0.45) + patches * (0.45 + 1.6 * np.expand_dims(needles, -1))
    return clear * x + iced * np.minimum(ice * np.array([0.88, 1.0, 1.06], np.float32), 1)


def fog(x: np.ndarray, rng: Generator, density: float, decay: float) -> np.ndarray:
    return (x + density * _clouds(rng, x.shape, decay**2)) * (x.max() / (x.max() + density))


def brightness(x: np.ndarray, rng: Generator, lift: float) -> np.ndarray:
    """Raises HSV's value."""
    x = x + 1e-6  # black becomes grey
    value = x.max(-1, keepdims=True)
    return x * (np.minimum(value + lift, 1) / value)


def contrast(x: np.ndarray, rng: Generator, factor: float) -> np.ndarray:
    return factor * x + (1 - factor) * np.float32(cv2.mean(x)[:3])


def elastic_transform(x: np.ndarray, rng: Generator, strength: float) -> np.ndarray:
    height, width = x.shape[:2]
    noise = rng.uniform(-1, 1, (height, width, 2)).astype(np.float32)
    moves = cv2.GaussianBlur(noise, (0, 0), width / 100, sigmaY=height / 100, borderType=cv2.BORDER_REFLECT)
    places = pixel_grid(x.shape) + strength * height * moves
    return cv2.remap(x, places, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REFLECT)


def pixelate(x: np.ndarray, rng: Generator, factor: float) -> np.ndarray:
    image = Image.fromarray(_bytes(x))
    small = image.resize((max(1, int(image.width * factor)), max(1, int(image.height * factor))), Image.Resampling.BOX)
    return np.asarray(small.resize(image.size, Image.Resampling.NEAREST), np.float32) / 255


def jpeg_compression(x: np.ndarray, rng: Generator, quality: int) -> np.ndarray:
    Image.fromarray(_bytes(x)).save(file := io.BytesIO(), "JPEG", quality=quality)
    return np.asarray(Image.open(file), np.float32) / 255


# One list for each of a function's numbers, by severity.
_STRENGTHS: dict[Callable[..., np.ndarray], list[list[float]]] = {
    gaussian_noise: [[0.08, 0.12, 0.18, 0.26, 0.38]],
    shot_noise: [[60, 25, 12, 5, 3]],
    impulse_noise: [[0.03, 0.06, 0.09, 0.17, 0.27]],
    defocus_blur: [[3, 4, 6, 8, 10], [0.1, 0.5, 0.5, 0.5, 0.5]],
    glass_blur: [[0.7, 0.9, 1, 1.1, 1.5], [1, 2, 2, 3, 4], [2, 1, 3, 2, 2]],
    motion_blur: [[10, 15, 15, 15, 20], [3, 5, 8, 12, 15]],
    zoom_blur: [[12, 16, 11, 13, 11], [0.01, 0.01, 0.02, 0.02, 0.03]],
    snow: [
        [0.1, 0.2, 0.55, 0.55, 0.55],
        [3, 2, 4, 4.5, 2.5],
        [0.5, 0.5, 0.9, 0.85, 0.85],
        [10, 12, 12, 12, 12],
        [4, 4, 8, 8, 12],
        [0.8, 0.7, 0.7, 0.65, 0.55],
    ],
    frost: [[1, 0.8, 0.7, 0.65, 0.6], [0.4, 0.6, 0.7, 0.7, 0.75]],
    fog: [[1.5, 2, 2.5, 2.5, 3], [2, 2, 1.7, 1.5, 1.4]],
    brightness: [[0.1, 0.2, 0.3, 0.4, 0.5]],
    contrast: [[0.4, 0.3, 0.2, 0.1, 0.05]],
    elastic_transform: [[0.0625, 0.08125, 0.10625, 0.125, 0.15]],
    pixelate: [[0.6, 0.5, 0.4, 0.3, 0.25]],
    jpeg_compression: [[25, 18, 15, 10, 7]],
}
_FUNCTIONS = {function.__name__: function for function in _STRENGTHS}
KINDS = tuple(_FUNCTIONS)
FAMILIES = {"noise": KINDS[:3], "blur": KINDS[3:7], "weather": KINDS[7:11], "digital": KINDS[11:]}


def corrupt(image: np.ndarray, kind: str, severity: int, rng: Generator) -> np.ndarray:
    """From uint8 RGB to uint8 RGB."""
    function = _FUNCTIONS[kind]
    numbers = (values[SEVERITIES.index(severity)] for values in _STRENGTHS[function])
    return _bytes(function(image.astype(np.float32) / 255, rng, *numbers))
