"""Training a head on a frozen backbone's cached features, with few labels or none.

A pair without a mask, or what a review left open, is labelled by a guess and by the head itself together, wherever the
two are sure. The guess is the default detector's or, with another encoder, that of change vector analysis. The head,
which must explain all those verdicts with one rule, learns which differences are usual in this set (sky, light, road),
and comes to overrule many of them.
"""

import dataclasses
import functools
import logging
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax
from flax import nnx
from jax import Array

from scdjax.data.augment import flip
from scdjax.data.corrections import share_of_way
from scdjax.data.encoded import EncodedSet, Measure, Windows
from scdjax.data.pipeline import Examples
from scdjax.data.training_set import TrainingSet
from scdjax.errors import UserError
from scdjax.features.calibration import change_vectors
from scdjax.features.compiled import Compiled
from scdjax.features.predictor import CachedPredictor, Predictor
from scdjax.features.store import FeatureStore
from scdjax.images.masks import IGNORE
from scdjax.losses.supervised import change_loss
from scdjax.models.backbone import CELL
from scdjax.models.comparison import ComparisonHead, StagedHead
from scdjax.models.cues import Pyramids, levels_at
from scdjax.models.registry import Architecture
from scdjax.ops.resize import resize
from scdjax.tasks import general
from scdjax.tasks.base import Batch, Metrics, Task
from scdjax.tasks.optimizers import make_optimizer
from scdjax.tasks.registry import register_task
from scdjax.weights import model_file, shipped
from scdjax.weights.model import Constants, Model
from scdjax.weights.state import assign

log = logging.getLogger(__name__)
# In log odds: a threshold of 0.35. A head is less sure of change in other scenes than in those that it has learnt.
# Chosen on TSUNAMI's fold 0, and on half of the field suite's boards, cameras and damage.
_LEAN_TO_CHANGE = 0.6
# The default detector's guess is so sure that, at full weight, it undoes what a few labels teach. So beside labels, a
# window without any has this weight. Chosen on TSUNAMI's folds 0 and 1, as were the shares of such windows.
_WEIGHT_OF_GUESS = 0.1
_SHARE_OF_GUESSES, _SHARE_WITHOUT_PRETRAINED_HEAD = 0.25, 0.5
_PAIRS_FOR_SPREAD = 8
_SAME_OVER_UNRELATED = 0.2  # at most; with ResNet-18 and DINOv2 on photos, the default `same_distance` is lower


def _unrelated_distance(features: np.ndarray) -> float:
    """The mean cosine distance between any two cells of a map."""
    cells = features.reshape(-1, features.shape[-1]).astype(np.float32)
    return 1 - float(np.square((cells / (np.linalg.norm(cells, axis=1, keepdims=True) + 1e-6)).mean(0)).sum())


@register_task("fewshot")
class Fewshot(Task):
    examples: Windows
    _adapts = False
    _shrunk: Callable[[Any], Any] | None = None

    def architecture(self) -> Architecture:
        if (mode := self.config.data.view) != "area":
            raise UserError(f"data.view is {mode}, but a frozen backbone encodes whole photos: set it to area.")
        model = {key: value for key, value in self.config.model.items() if key != "pretrained_head"}
        if not self._adapts:
            return {"network": "comparison", **model}
        return {"network": "adapted", **shipped.arguments_of_adapted(), **model}

    def _starts_from_default(self) -> bool:
        """The default detector's head knows only the features of its own encoders, with their published weights."""
        config = self.config
        if config.init != "imagenet":
            return model_file.network_in(config.init) == "adapted"
        return config.model.get("pretrained_head") and config.model.encoder == shipped.arguments_of_adapted()["encoder"]

    def initialize(self) -> list[Model]:
        if self._adapts and self.config.init == "imagenet":
            assign(self.network.head.general, shipped.head_weights(), shipped.FILE)
        return super().initialize()

    @functools.cached_property
    def store(self) -> FeatureStore:
        return FeatureStore(self.network.backbone, self.config.precision, self.cache, self.disk_cache)

    def _measure(self, guessing: bool) -> Measure:
        size, dtype = self.config.data.size, self.dtype
        cva = (
            change_vectors(self.network.backbone.encoders[-1], size).network if guessing and not self._adapts else None
        )

        def measure(head: StagedHead, before: Array, after: Array, valid: Array, pyramids: Pyramids) -> Any:
            cues, guess = head.measure(before, after, valid, pyramids), None
            if cva is not None:
                guess = cva.measure.log_odds(resize(cues.change_distance, valid.shape[1:])[..., 0], cva.midpoint)
            elif guessing:
                pyramids = jax.tree.map(lambda x: x.astype(dtype), pyramids)
                guess = jax.scipy.special.logit(
                    head.probability(head(before, after, pyramids, cues)).clip(1e-4, 1 - 1e-4)
                )
            return jax.tree.map(lambda x: x.astype(jnp.float16), (cues, guess)) if self._adapts else (cues, guess)

        return Compiled(self.learner, self.config.precision).function(measure)

    def make_examples(self, pairs: TrainingSet) -> Examples:
        measure = self._measure(guessing=self._adapts or pairs.lacks_labels)
        share = _SHARE_OF_GUESSES if self._adapts else _SHARE_WITHOUT_PRETRAINED_HEAD
        return Windows(EncodedSet(pairs, self.store, measure, self.cache), self.config.data.crop, share)

    def set_up(self, constants: Constants) -> None:
        has_begun = bool(constants.networks)  # then it keeps what it had
        self._adapts = "adapted" in constants.networks if has_begun else self._starts_from_default()
        self.sizing_options = general.SIZING if self._adapts else {}
        super().set_up(constants)
        if not has_begun and isinstance(self.learner, ComparisonHead):
            self._fit_same_distance(self.learner)
        if self._adapts and self.examples.pairs.labelled:
            self._hold_back(share_of_way(self.examples.pairs.verdicts(), self.config.optimizer.ample_cells))

    def _hold_back(self, share: float) -> None:
        if share < 1:
            log.info("The labels correct little, so the model goes %.0f%% of the way to them.", 100 * share)
            start = jax.tree.map(np.array, nnx.to_pure_dict(nnx.state(self.learner, self.trainable)))
            self._shrunk = functools.partial(optax.incremental_update, old_tensors=start, step_size=share)

    def weights_to_keep(self, trained: dict[str, Any]) -> dict[str, Any]:
        """Between the first weights and the trained ones, as in Wortsman et al.'s WiSE-FT (CVPR 2022)."""
        return self._shrunk(trained) if self._shrunk else trained

    def optimizer(self, steps: int) -> optax.GradientTransformation:
        fresh, settings = super().optimizer(steps), self.config.optimizer
        if not self._adapts:
            return fresh
        # A checkpoint holds each part's state under its name: whether the part is the pretrained head.
        parts = {"True": make_optimizer(settings, steps, settings.pretrained_rate), "False": fresh}
        return optax.partition(parts, lambda params: {name: str(name == "general") for name in params})

    def _fit_same_distance(self, head: ComparisonHead) -> None:
        """Some encoders put any two cells closer than the default `same_distance`, and the head could mark nothing."""
        pairs = self.examples.pairs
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
    def learner(self) -> StagedHead:
        return self.network.head

    def predictor(self) -> Predictor:
        return CachedPredictor(self.network, self.store, self.config.precision)

    def loss(self, network: StagedHead, batch: Batch, keys: Array) -> tuple[Array, Metrics]:
        if self.config.augment.flip:  # the features are mirrored, not encoded again
            batch = jax.vmap(lambda key, example: flip(jax.random.fold_in(key, 1), example))(keys, batch)
        weights, pyramids = self.config.loss, jax.tree.map(lambda x: x.astype(self.dtype), batch["pyramids"])
        inputs = batch["before"], batch["after"], pyramids, batch["cues"]
        change, weight = batch["mask"] == 1, batch["mask"] != IGNORE
        if batch["guess"] is not None:
            belief = batch["guess"].astype(jnp.float32)
            if weights.self_training:
                belief += weights.self_training * jnp.tanh(jax.lax.stop_gradient(network(*inputs)) / 2)
            labelled = batch["labelled"]
            change = jnp.where(labelled, change, belief > 0)
            weight &= labelled | (jnp.abs(belief) > weights.margin)
            if self._adapts and self.reads_masks:
                weight = weight * jnp.where(labelled.any((1, 2), keepdims=True), 1, _WEIGHT_OF_GUESS)
        kept, channels = 1 - self.config.augment.dropout, network.coarse.embed.kernel.shape[0]
        dropout = jax.vmap(lambda key: jax.random.bernoulli(key, kept, (1, 1, channels)))(keys) / kept
        logit = network(*inputs, dropout.astype(self.dtype))
        if self._adapts:  # the labels then teach odds this much below the network's, and so it marks more
            logit -= _LEAN_TO_CHANGE * batch["labelled"]
        return change_loss(logit, change, weight, dice_weight=weights.dice)


@register_task("label_free")
class LabelFree(Fewshot):
    reads_masks = False
