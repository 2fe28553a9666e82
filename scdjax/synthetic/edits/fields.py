"""Random draws, smooth random fields and small image helpers. Images are float32 RGB from 0 to 1."""

from collections.abc import Mapping

import cv2
import numpy as np

Rng = np.random.Generator


def pick[Option](rng: Rng, shares: Mapping[Option, float]) -> Option:
    weights = np.array(list(shares.values()))
    return list(shares)[rng.choice(len(weights), p=weights / weights.sum())]


def log_uniform(rng: Rng, low: float, high: float) -> float:
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def rgb(*values: float) -> np.ndarray:
    return np.array(values, np.float32)


def paint_colour(rng: Rng, saturation: float = 0.3) -> np.ndarray:
    """Mostly greyish, as made things are."""
    return (rng.uniform(0.08, 0.85) * np.exp(rng.normal(0, saturation * rng.random(), 3))).clip(0, 1).astype(np.float32)


def resize(image: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    method = cv2.INTER_AREA if shape[0] < image.shape[0] else cv2.INTER_LINEAR
    return cv2.resize(image, (shape[1], shape[0]), interpolation=method)


def blur(image: np.ndarray, sigma: float) -> np.ndarray:
    """A Gaussian blur; a wide one is computed at low resolution."""
    if sigma < 4:
        return cv2.GaussianBlur(image, (0, 0), sigma)
    small = resize(image, (max(image.shape[0] // 4, 1), max(image.shape[1] // 4, 1)))
    return resize(cv2.GaussianBlur(small, (0, 0), sigma / 4), image.shape)


def smooth_noise(rng: Rng, shape: tuple[int, ...], cell: float, stretch: float = 1.0) -> np.ndarray:
    """Noise of about unit variance, in blobs `cell` pixels high and `stretch` times as wide."""
    coarse = rng.standard_normal((int(shape[0] / cell) + 2, int(shape[1] / cell / stretch) + 2), np.float32)
    return cv2.resize(coarse, (shape[1], shape[0]), interpolation=cv2.INTER_CUBIC)


def fractal_noise(rng: Rng, shape: tuple[int, ...], cell: float, stretch: float = 1.0) -> np.ndarray:
    """Like `smooth_noise`, with ragged detail."""
    return sum(  # type: ignore[return-value]
        0.8 * 0.55**octave * smooth_noise(rng, shape, max(cell / 2.3**octave, 1.5), stretch) for octave in range(4)
    )


def step(values: np.ndarray, edge: float, width: float) -> np.ndarray:
    """0 well below `edge`, 1 well above."""
    return ((values - float(edge)) / float(width) + 0.5).clip(0, 1)


def grey(image: np.ndarray) -> np.ndarray:
    return cv2.cvtColor(image, cv2.COLOR_RGB2GRAY)


def channels(plane: np.ndarray) -> np.ndarray:
    """A plane as three channels, which is several times faster to compute with than a broadcast."""
    return cv2.cvtColor(plane.astype(np.float32, copy=False), cv2.COLOR_GRAY2RGB)


def tinted(plane: np.ndarray, colour: np.ndarray) -> np.ndarray:
    return cv2.merge([plane.astype(np.float32, copy=False) * float(value) for value in colour])


def scaled(image: np.ndarray, gains: np.ndarray) -> np.ndarray:
    return cv2.transform(image, np.diag(gains).astype(np.float32))


def blend(under: np.ndarray, over: np.ndarray, alpha: np.ndarray) -> np.ndarray:
    """`over` is an image or one colour."""
    if over.ndim == 1:
        return under * channels(1 - alpha) + tinted(alpha, over)
    return under + (over - under) * channels(alpha)


def shifted(image: np.ndarray, x: float, y: float) -> np.ndarray:
    matrix = np.array([[1, 0, x], [0, 1, y]], np.float32)
    return cv2.warpAffine(image, matrix, image.shape[1::-1], borderMode=cv2.BORDER_REPLICATE)


def grid(shape: tuple[int, ...]) -> tuple[np.ndarray, np.ndarray]:
    """Each pixel's x and y."""
    x, y = np.meshgrid(np.arange(shape[1], dtype=np.float32), np.arange(shape[0], dtype=np.float32))
    return x, y


def displaced(image: np.ndarray, dx: np.ndarray, dy: np.ndarray, method: int = cv2.INTER_LINEAR) -> np.ndarray:
    """Each pixel takes the value found at its offset (dx, dy)."""
    x, y = grid(image.shape)
    return cv2.remap(image, (x + dx).astype("f4"), (y + dy).astype("f4"), method, borderMode=cv2.BORDER_REFLECT)


def segments(rng: Rng, image: np.ndarray, count: int) -> np.ndarray:
    """Labels below `count` for regions of like colour and place, whose borders follow the image's edges."""
    half = resize(image, (max(image.shape[0] // 2, 2), max(image.shape[1] // 2, 2)))
    colours = cv2.medianBlur(np.sqrt(half.clip(0, 1)), 5)
    reach = rng.uniform(2, 6) * (float(colours.std()) + 0.02) / max(half.shape)
    points = np.dstack([colours, *(reach * axis for axis in grid(half.shape))]).reshape(-1, 5)
    centres = points[rng.integers(len(points), size=count)]
    labels = (points @ centres.T - 0.5 * (centres**2).sum(1)).argmax(1).astype(np.uint8).reshape(half.shape[:2])
    return cv2.medianBlur(cv2.resize(labels, image.shape[1::-1], interpolation=cv2.INTER_NEAREST), 5)
