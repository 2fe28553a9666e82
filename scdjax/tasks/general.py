"""Training the general head, as a rule on synthetic pairs."""

import dataclasses
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array

from scdjax.data.cue_windows import CueWindows
from scdjax.data.pipeline import Examples
from scdjax.data.training_set import TrainingSet
from scdjax.errors import UserError
from scdjax.features.store import CueStore
from scdjax.images.masks import IGNORE
from scdjax.images.sizing import Sizing
from scdjax.losses.supervised import cross_entropy, dice_of_each, weighted_mean
from scdjax.models.general import GeneralHead
from scdjax.models.pair_cues import PairCues, Strided
from scdjax.models.registry import Architecture
from scdjax.tasks.base import Batch, Metrics, Task
from scdjax.tasks.registry import register_task
from scdjax.weights.model import Constants

_THRESHOLD = 0.6  # the loss favours change. Chosen on the field suite, among 0.3 to 0.7
SIZING: dict[str, Any] = {
    "tile_overlap": 0.125,  # four coarse cells of a tile of 576 pixels: about as far as the head looks
    "mirror_beyond_view": False,
    "zoom": 3.0,  # half the resolution of a 12-megapixel photo, at which its noise and its lens hardly show
}
"""How a network with the general head is shown photos."""


def _varied(key: Array, cues: PairCues, shift: float, contrast: float) -> PairCues:
    """One example's cues, as if of another kind of photo: each is shifted, and spread more or less about its level."""
    varied = []
    for part, maps, usual, low in zip(jax.random.split(key, len(Strided._fields)), *cues[:3], strict=True):
        own, shared = (
            jax.random.normal(k, (2, n)) for k, n in zip(jax.random.split(part), (maps.shape[-1], 1), strict=True)
        )
        offset, log_gain = 0.5 * own + shared
        moved, gain = low + shift * offset, jnp.exp(contrast * log_gain)
        varied.append((moved + gain * (maps - low), moved + gain * (usual - low), moved))
    varied_maps, usuals, lows = (Strided(*each) for each in zip(*varied, strict=True))
    return PairCues(varied_maps, usuals, lows, cues.differs)


@register_task("general")
class General(Task):
    def architecture(self) -> Architecture:
        if (mode := self.config.data.view) != "area":
            raise UserError(f"data.view is {mode}, but a frozen backbone encodes whole photos: set it to area.")
        return {"network": "general", **self.config.model}

    def make_examples(self, pairs: TrainingSet) -> Examples:
        store = CueStore(self.network, self.config.precision, self.disk_cache)
        return CueWindows(pairs, store, self.cache, self.config.data.crop)

    def set_up(self, constants: Constants) -> None:
        super().set_up(constants)
        # Its pairs show objects of every size, so it is tied neither to their size nor to their scale.
        self.model.threshold = _THRESHOLD
        sizing = dataclasses.replace(self.model.sizing, **SIZING, min_raster_scale=Sizing.min_raster_scale)
        self.model.sizing = dataclasses.replace(sizing, size=self.config.data.detection_size)

    @property
    def learner(self) -> GeneralHead:
        return self.network.head

    def loss(self, network: GeneralHead, batch: Batch, keys: Array) -> tuple[Array, Metrics]:
        cues = jax.tree.map(lambda x: x.astype(jnp.float32), batch["cues"])
        logit = network(jax.vmap(lambda key, each: _varied(key, each, **self.config.augment))(keys, cues))
        change, weight = batch["mask"] == 1, batch["mask"] != IGNORE
        emphasis = jnp.where(change, self.config.loss.change_weight, 1.0)
        terms = {
            "cross_entropy": cross_entropy(logit, change, weight * emphasis),
            "dice": dice_of_each(logit, change, weight),
        }
        loss = terms["cross_entropy"] + self.config.loss.dice * terms["dice"]
        return loss, terms | {"marked": weighted_mean(logit > 0, weight)}
