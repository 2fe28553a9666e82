"""Setting the threshold of a feature distance with none of the user's labels."""

from collections.abc import Callable

import numpy as np

from scdjax.images.resizing import resize_image, resize_labels
from scdjax.synthetic.scenes import LARGEST, scene

_SCENES = 8
_FIRST_SEED = 10**6  # beyond any generated set


def calibrate(distance: Callable[[np.ndarray, np.ndarray], np.ndarray], shape: tuple[int, int]) -> float:
    """The distance that best tells change from none, by pooled F1, on generated scenes.

    It depends on the encoder alone, never on the photos at hand, so it does not find change where there is none.
    """
    scenes = [scene(_FIRST_SEED + seed, LARGEST) for seed in range(_SCENES)]
    values = np.stack([distance(*(resize_image(image, shape)[None] for image in s[:2]))[0] for s in scenes])[
        :, ::4, ::4
    ]
    change = np.stack([resize_labels(s.mask, values.shape[1:]) for s in scenes]) == 1
    order = np.argsort(-values, axis=None)
    f1 = 2 * np.cumsum(change.ravel()[order]) / (np.arange(1, len(order) + 1) + change.sum())
    return max(float(values.ravel()[order[f1.argmax()]]), 1e-6)
