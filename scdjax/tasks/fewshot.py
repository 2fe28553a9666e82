"""Training a comparison head on a frozen backbone's cached features, with few labels or none.

A pair without a mask, or what a review left open, is labelled by change vector analysis and by the head itself
together, wherever the two are sure. The first judges each cell alone. The head, which must explain all those verdicts
with one rule, learns which differences are usual in this set (sky, light, road), and comes to overrule many of them.
"""

import dataclasses
import functools

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from scdjax.data.augment import flip
from scdjax.data.encoded import EncodedSet, Windows
from scdjax.data.pipeline import Examples
from scdjax.data.training_set import TrainingSet
from scdjax.errors import UserError
from scdjax.features.calibration import change_vectors
from scdjax.features.predictor import CachedPredictor, Predictor
from scdjax.features.store import FeatureStore
from scdjax.images.masks import IGNORE
from scdjax.losses.supervised import change_loss
from scdjax.models.backbone import CELL
from scdjax.models.comparison import ComparisonHead
from scdjax.models.cues import levels_at
from scdjax.models.registry import Architecture
from scdjax.ops.resize import resize
from scdjax.tasks.base import Batch, Metrics, Task
from scdjax.tasks.registry import register_task
from scdjax.weights.model import Constants

_PAIRS_FOR_SPREAD = 8
_SAME_OVER_UNRELATED = 0.2  # at most; with ResNet-18 and DINOv2 on photos, the default `same_distance` is lower


def _unrelated_distance(features: np.ndarray) -> float:
    """The mean cosine distance between any two cells of a map."""
    cells = features.reshape(-1, features.shape[-1]).astype(np.float32)
    return 1 - float(np.square((cells / (np.linalg.norm(cells, axis=1, keepdims=True) + 1e-6)).mean(0)).sum())


@register_task("fewshot")
class Fewshot(Task):
    examples: Windows

    def architecture(self) -> Architecture:
        if (mode := self.config.data.view) != "area":
            raise UserError(f"data.view is {mode}, but a frozen backbone encodes whole photos: set it to area.")
        return {"network": "comparison", **self.config.model}

    @functools.cached_property
    def store(self) -> FeatureStore:
        config = self.config
        return FeatureStore(self.network.backbone, config.precision, self.cache, disk_gb=config.data.disk_cache_gb)

    def make_examples(self, pairs: TrainingSet) -> Examples:
        return Windows(EncodedSet(pairs, self.store, self.learner.cues, self.cache), self.config.data.crop)

    def set_up(self, constants: Constants) -> None:
        super().set_up(constants)
        if not constants.networks:  # else the run has begun, and keeps what it had
            self._fit_same_distance()
        self.midpoint = None
        if self.pairs.labelled < len(self.pairs) or self.pairs.unreviewed_pixels:
            self.midpoint = change_vectors(self.network.backbone.encoders[-1], self.config.data.size).network.midpoint

    def _fit_same_distance(self) -> None:
        """Some encoders put any two cells closer than the default `same_distance`, and the head could mark nothing."""
        head, pairs = self.learner, self.examples.pairs
        levels = [
            level
            for index in range(min(len(pairs), _PAIRS_FOR_SPREAD))
            for level in levels_at(CELL, pairs[index].pyramids[0], head.strides)
        ]
        limit = _SAME_OVER_UNRELATED * float(np.mean([_unrelated_distance(level) for level in levels]))
        if 0 < limit < head.cues.same_distance:
            head.cues = dataclasses.replace(head.cues, same_distance=limit)
            self.model.architecture = {**self.model.architecture, "cues": dataclasses.asdict(head.cues)}

    @property
    def learner(self) -> ComparisonHead:
        return self.network.head

    def predictor(self) -> Predictor:
        return CachedPredictor(self.network, self.store, self.config.precision)

    def loss(self, network: ComparisonHead, batch: Batch, keys: Array) -> tuple[Array, Metrics]:
        if self.config.augment.flip:  # the features are mirrored, not encoded again
            batch = jax.vmap(lambda key, example: flip(jax.random.fold_in(key, 1), example))(keys, batch)
        weights, pyramids = self.config.loss, jax.tree.map(lambda x: x.astype(self.dtype), batch["pyramids"])
        inputs = batch["before"], batch["after"], pyramids, batch["cues"]
        change, weight = batch["mask"] == 1, batch["mask"] != IGNORE
        if self.midpoint:
            distance = resize(batch["cues"].change_distance, change.shape[1:])[..., 0]
            belief = network.cues.change.log_odds(distance, self.midpoint)
            if weights.self_training:
                belief += weights.self_training * jnp.tanh(jax.lax.stop_gradient(network(*inputs)) / 2)
            labelled = batch["labelled"]
            change = jnp.where(labelled, change, belief > 0)
            weight &= labelled | (jnp.abs(belief) > weights.margin)
        kept, channels = 1 - self.config.augment.dropout, network.coarse.embed.kernel.shape[0]
        dropout = jax.vmap(lambda key: jax.random.bernoulli(key, kept, (1, 1, channels)))(keys) / kept
        return change_loss(network(*inputs, dropout.astype(self.dtype)), change, weight, dice_weight=weights.dice)


@register_task("label_free")
class LabelFree(Fewshot):
    reads_masks = False
