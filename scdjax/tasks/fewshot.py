"""Training a comparison head on a frozen backbone's cached features, with few labels or none.

A pair without a mask is labelled by change vector analysis and by the head itself together, wherever the two are
sure. The first judges each cell alone. The head, which must explain all those verdicts with one rule, learns which
differences are usual in this set (sky, light, road), and comes to overrule many of them.
"""

import jax
import jax.numpy as jnp
from jax import Array
from ml_collections import ConfigDict

from scdjax.data.augment import flip
from scdjax.data.encoded import EncodedSet, Windows
from scdjax.data.training_set import TrainingSet
from scdjax.errors import UserError
from scdjax.features.store import FeatureStore
from scdjax.images.masks import IGNORE
from scdjax.inference.loading import midpoint_of
from scdjax.losses.supervised import change_loss
from scdjax.models.comparison import ComparisonHead
from scdjax.ops.resize import resize
from scdjax.tasks.base import Batch, Metrics, Task
from scdjax.weights.pretrained import fill_backbone


class Fewshot(Task):
    reads_masks = True

    def __init__(self, config: ConfigDict) -> None:
        super().__init__(config)
        data = config.data
        if data.view != "area":
            raise UserError(f"data.view is {data.view}, but a frozen backbone encodes whole photos: set it to area.")
        backbone = self.create("comparison", **config.model).backbone
        fill_backbone(backbone, config.init)
        # Features, images and cues share the budget in about the ratio of their sizes.
        self.store = FeatureStore(backbone, self.dtype, memory_gb=0.8 * data.cache_gb, disk_gb=data.disk_cache_gb)
        describe = self.store.compiled.describe if data.align else None
        self.pairs = TrainingSet(data, config.seed, masks=self.reads_masks, describe=describe, cache_share=0.17)
        self.examples = Windows(EncodedSet(self.pairs, self.store, 0.03 * data.cache_gb), data.crop)
        self.midpoint = None
        if self.pairs.labelled < len(self.pairs):
            self.midpoint = midpoint_of(
                backbone.encoders[-1], backbone.names[-1], config.init.split("+")[-1], data.size
            )

    @property
    def learner(self) -> ComparisonHead:
        return self.network.head

    def loss(self, learner: ComparisonHead, batch: Batch, keys: Array) -> tuple[Array, Metrics]:
        if self.config.augment.flip:  # the features are mirrored, not encoded again
            maps = {name: x for name, x in batch.items() if x.ndim > 1}
            batch = batch | jax.vmap(lambda key, x: flip(jax.random.fold_in(key, 1), x))(keys, maps)
        levels, weights = range(len(learner.strides)), self.config.loss
        before, after = (
            [batch[f"{time}/{level}"].astype(self.dtype) for level in levels] for time in ("before", "after")
        )
        inputs = batch["before"], batch["after"], (before, after), batch["cues"]
        change, weight = batch["mask"] == 1, batch["mask"] != IGNORE
        if self.midpoint:
            distance = resize(batch["cues"][..., -1:], change.shape[1:])[..., 0]
            belief = 10 * (distance / self.midpoint - 1)
            if weights.self_training:
                own = jax.lax.stop_gradient(learner(*inputs))
                belief += weights.self_training * jnp.tanh(own / 2)
            labelled = batch["labelled"][:, None, None]
            change, weight = (
                jnp.where(labelled, change, belief > 0),
                weight & (labelled | (jnp.abs(belief) > weights.margin)),
            )
        share, channels = 1 - self.config.augment.dropout, learner.coarse.embed.kernel.shape[0]
        keep = jax.vmap(lambda key: jax.random.bernoulli(key, share, (1, 1, channels)))(keys) / share
        logit = learner(*inputs, keep.astype(self.dtype))
        return change_loss(logit, change, weight, dice_weight=weights.dice)


class LabelFree(Fewshot):
    reads_masks = False
