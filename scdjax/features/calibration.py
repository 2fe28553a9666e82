"""Setting the threshold of a feature distance with none of the user's labels."""

import numpy as np

from scdjax.features.compiled import Compiled
from scdjax.images.resizing import resize_image, resize_labels
from scdjax.images.sizing import Sizing
from scdjax.models.change_vectors import ChangeVectors
from scdjax.models.encoder import Encoder, encoder_spec
from scdjax.models.registry import build, complete
from scdjax.synthetic.scenes import LARGEST, scene
from scdjax.weights.model import Model
from scdjax.weights.pretrained import copy_encoder
from scdjax.weights.state import weights_digest

SIZE = 544
"""Change vector analysis sees this many pixels squared: 34 cells a side, chosen on TSUNAMI's folds 0 and 1."""
_SCENES = 8
_FIRST_SEED = 10**6  # beyond any generated set
_SAMPLE_EVERY = 4  # pixels; distances vary over whole cells


def _calibrated(network: ChangeVectors, size: int) -> float:
    """The distance that best tells change from none, by pooled F1, on generated scenes.

    It depends on the encoder alone, never on the photos at hand, so it does not find change where there is none.
    """
    distance, shape = Compiled(network).function(ChangeVectors.distance), Sizing("area", size).shape(size, size)
    scenes = [scene(_FIRST_SEED + seed, LARGEST) for seed in range(_SCENES)]
    maps = [distance(resize_image(s.before, shape)[None], resize_image(s.after, shape)[None])[0] for s in scenes]
    values = np.stack(maps)[:, ::_SAMPLE_EVERY, ::_SAMPLE_EVERY]
    change = np.stack([resize_labels(s.mask, values.shape[1:]) for s in scenes]) == 1
    order = np.argsort(-values, axis=None)
    f1 = 2 * np.cumsum(change.ravel()[order]) / (np.arange(1, len(order) + 1) + change.sum())
    return max(float(values.ravel()[order[f1.argmax()]]), 1e-6)


def change_vectors(encoder: Encoder, size: int = SIZE) -> Model:
    """Change vector analysis on an encoder, with the threshold that its weights call for at this size."""
    architecture = complete({"network": "change_vectors", "encoder": encoder.name, "midpoint": 1.0})
    network = build(architecture)
    (kept,) = network.backbone.encoders
    copy_encoder(encoder, kept, encoder.name)
    chosen = encoder_spec(encoder.name).thresholds if size == SIZE else {}
    network.midpoint = (chosen and chosen.get(weights_digest(kept))) or _calibrated(network, size)
    return Model(network, architecture | {"midpoint": network.midpoint}, Sizing("area", size))
