"""Light that follows a scene's own structure, and the camera's answer to it. `strength` runs from 0 to 1."""

import cv2
import numpy as np

from scdjax.synthetic.edits import fields
from scdjax.synthetic.edits.fields import Rng, blur, channels, grey, log_uniform, scaled, shifted, smooth_noise, step

METERED_LEVELS = (0.2, 0.66)  # automatic exposure keeps the mean brightness within these
SURFACES = 20  # segments that are each lit in their own way


def overcast(rng: Rng, image: np.ndarray, strength: float) -> np.ndarray:
    """Takes out some of the photo's own shading."""
    light = blur(grey(image), log_uniform(rng, 1.5, 12)) + 0.06
    return image * channels((float(light.mean()) / light) ** (strength * rng.uniform(0.3, 0.75)))


def sunlight(rng: Rng, image: np.ndarray, owners: np.ndarray, strength: float) -> np.ndarray:
    """Surfaces turned to or from the sun, shadows cast by the higher ones, and relief lit from one side."""
    angle = rng.uniform(0, 2 * np.pi)
    way = np.array([np.cos(angle), np.sin(angle)])
    surfaces = (fields.segments(rng, image, SURFACES) + 7 * owners) % 256
    exposure = blur(rng.normal(0, rng.uniform(0.1, 0.42), 256).astype(np.float32)[surfaces], 0.7)
    if rng.random() < 0.7:
        heights, length = rng.random(256, np.float32)[surfaces], log_uniform(rng, 3, 30)
        blockers = np.maximum.reduce([shifted(heights, *(way * length * part)) - 0.3 * part for part in (0.3, 0.6, 1)])
        shadow = blur((blockers > heights + 0.1).astype(np.float32), rng.uniform(0.6, 2))
        exposure -= rng.uniform(0.3, 1) * (shadow - 0.3)
    light = np.log(grey(image).clip(0) + 0.08)
    for sigma in (rng.uniform(0.7, 1.5), rng.uniform(2, 3.9)):
        height = blur(light, sigma)
        slope = shifted(height, *(way * sigma)) - shifted(height, *(-way * sigma))
        exposure += rng.uniform(0, 0.4) * np.tanh(slope / (1.5 * slope.std() + 0.03))
    warmth = rng.uniform(0, 0.25)  # the sun is warmer than the sky that lights the shade
    return image * cv2.exp(fields.tinted(exposure, strength * fields.rgb(1 + warmth, 1, 1 - warmth)))


def outside_shadows(rng: Rng, image: np.ndarray, strength: float) -> np.ndarray:
    """Shadows of what is out of view: leaves, clouds or straight walls."""
    shape = image.shape[:2]
    if rng.random() < 0.5:
        pattern = fields.fractal_noise(rng, shape, log_uniform(rng, 15, 150), rng.uniform(1, 4))
        shadow = step(pattern, rng.uniform(0, 0.8), log_uniform(rng, 0.08, 1))
    else:
        shadow = np.zeros(shape, np.float32)
        for _ in range(rng.integers(1, 5)):
            sides = (shape[0] * rng.uniform(0.5, 2), shape[0] * log_uniform(rng, 0.02, 0.6))
            corners = cv2.boxPoints((rng.uniform(0, shape[0], 2).tolist(), sides, rng.uniform(0, 180)))
            cv2.fillPoly(shadow, [corners.astype(np.int32)], 1)
        shadow = blur(shadow, log_uniform(rng, 0.7, 8))
    return image * (1 - fields.tinted(shadow, strength * rng.uniform(0.35, 0.75) * fields.rgb(1, 0.97, 0.85)))


def relit(rng: Rng, image: np.ndarray, owners: np.ndarray, strength: float) -> np.ndarray:
    if rng.random() < 0.35:
        image = overcast(rng, image, strength)
    if rng.random() < 0.7:
        image = sunlight(rng, image, owners, strength)
    return outside_shadows(rng, image, strength) if rng.random() < 0.35 else image


def washed_out(unlit: np.ndarray, lit: np.ndarray) -> np.ndarray:
    """Where the light has left only white or black, or a veil next to no detail."""
    before, after = blur(grey(unlit), 2), blur(grey(lit), 2)
    detail, left = (blur(np.abs(x - blur(x, 3.9)), 8) for x in (before, after))
    veiled = (detail > 0.008) & (left < 0.2 * detail)
    return ((after > 0.985) & (before < 0.95)) | ((after < 0.03) & (before > 0.08)) | veiled


def graded(rng: Rng, image: np.ndarray, strength: float) -> np.ndarray:
    """Uneven exposure, vignetting, white balance, saturation and a tone curve, clipped to the range."""
    shape = image.shape[:2]
    x, y = fields.grid(shape)
    vignette = rng.uniform(0, 1.2) * ((x / shape[1] - 0.5) ** 2 + (y / shape[0] - 0.5) ** 2 - 0.15)
    shading = rng.uniform(0, 0.3) * smooth_noise(rng, shape, shape[0] / rng.uniform(1, 4))
    image = image * channels(np.exp(strength * (shading - vignette)))
    saturation = 0 if rng.random() < 0.05 * strength else 1 + strength * rng.uniform(-0.7, 0.35)
    image = cv2.addWeighted(image, saturation, channels(grey(image)), 1 - saturation, 0)
    balance = rng.normal(0, 0.13) * np.array([1, 0, -1]) + rng.normal(0, 0.04, 3)
    level, exposure = float(image.mean()) + 1e-3, np.exp(strength * rng.uniform(-0.5, 0.4))
    metered = np.clip(level * exposure, *METERED_LEVELS) / (level * exposure)
    image = scaled(image, exposure * metered ** min(2 * strength, 1) * np.exp(strength * balance)).clip(1e-4, 1)
    image = cv2.pow(image, float(np.exp(strength * rng.uniform(-0.45, 0.4))))
    image += strength * rng.uniform(-0.6, 0.9) * image * (1 - image) * (2 * image - 1)
    return image
