"""Lens, sensor and codec. `strength` runs from 0 to 1."""

import cv2
import numpy as np

from scdjax.synthetic.edits.fields import Rng, blur, channels, grey, resize

LOW_RESOLUTION_CHANCE = 0.3
ZOOM_CHANCE, MONOCHROME_CHANCE = 0.12, 0.06
LARGEST_ENLARGEMENT = 3.0
STRONGEST_NOISE = 0.045
STRONGEST_BLUR = 2.2
WORST_JPEG_QUALITY = 25


def draw_enlargement(rng: Rng) -> float:
    """How much smaller than the frame the sensor is. Both photos share it."""
    return LARGEST_ENLARGEMENT ** rng.random() if rng.random() < LOW_RESOLUTION_CHANCE else 1.0


def to_bytes(image: np.ndarray) -> np.ndarray:
    return (255 * image.clip(0, 1) + 0.5).astype(np.uint8)


def recorded_pair(
    rng: Rng, images: list[np.ndarray], strength: float, enlargement: float, *, zooms: bool
) -> list[np.ndarray]:
    """Both photos as uint8. With `zooms`, one may have been taken with a wider lens, and so show less detail."""
    wider = LARGEST_ENLARGEMENT ** rng.random() if zooms and rng.random() < ZOOM_CHANCE else 1.0
    if strength and rng.random() < MONOCHROME_CHANCE:
        images = [channels(grey(image)) for image in images]
    enlargements = rng.permutation([enlargement, max(enlargement, wider)])
    return [_recorded(rng, image, strength, each) for image, each in zip(images, enlargements, strict=True)]


def _recorded(rng: Rng, image: np.ndarray, strength: float, enlargement: float) -> np.ndarray:
    """The image as uint8, after blur or sharpening, noise and JPEG."""
    if not strength:
        return to_bytes(image)
    size, focus = len(image), rng.random()
    if focus < 0.25:
        image = blur(image, 0.4 + strength * rng.uniform(0, STRONGEST_BLUR))
    elif focus < 0.4:
        image = image + strength * (image - blur(image, 1.2))
    image = resize(image, (round(size / enlargement),) * 2)
    shape = image.shape[:2]
    colour_noise = resize(rng.standard_normal((shape[0] // 2, shape[1] // 2, 3), np.float32), shape)
    noise = channels(rng.standard_normal(shape, np.float32)) + rng.random() * colour_noise
    photo = to_bytes(image + STRONGEST_NOISE * strength**1.5 * rng.uniform(0.3, 1) * noise)
    if rng.random() < 0.8:
        quality = int(96 - (96 - WORST_JPEG_QUALITY) * strength * rng.uniform(0.3, 1))
        encoded = cv2.imencode(".jpg", cv2.cvtColor(photo, cv2.COLOR_RGB2BGR), [cv2.IMWRITE_JPEG_QUALITY, quality])[1]
        photo = cv2.cvtColor(cv2.imdecode(encoded, cv2.IMREAD_COLOR), cv2.COLOR_BGR2RGB)
    return resize(photo, (size, size))
