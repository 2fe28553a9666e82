"""Pretraining the warping network on random warps of single images and, where it is known, on pairs' true flow."""

import dataclasses
import functools

import jax
import jax.numpy as jnp
import numpy as np
import optax
from flax import nnx
from jax import Array
from ml_collections import ConfigDict

from scdjax.data.augment import colour_jitter
from scdjax.data.pipeline import Example, Examples
from scdjax.data.training_set import TrainingSet
from scdjax.errors import UserError
from scdjax.images.resizing import resize_labels
from scdjax.losses.sacd import grid_error
from scdjax.losses.supervised import weighted_mean
from scdjax.models.registry import Architecture
from scdjax.models.warp_net import LocalCorrelation, WarpNet
from scdjax.ops import warp
from scdjax.ops.collectives import gather_batch, shard_index
from scdjax.ops.resize import average_pool
from scdjax.synthetic.moved_layers import warped_pair
from scdjax.tasks.base import Batch, Metrics, Task
from scdjax.tasks.registry import register_task

TRAINED = nnx.All(nnx.Param, nnx.Not(nnx.PathContains("pyramid")))


def working_size(data: ConfigDict) -> int:
    """A warping network's `size`."""
    return 0 if data.view == "area" else data.size


class _WithFlow:
    """Whole pairs, each with its true grid, which lies out of view where it is unknown."""

    def __init__(self, pairs: TrainingSet) -> None:
        self._pairs, self._grids = pairs, []
        for pair in pairs.pairs:
            if pair.flow is None or pairs.resizer.sizing.mode != "resize":
                raise UserError(
                    "augment.true_flow needs data.view=resize and pairs with flow, as generated scenes are."
                )
            grid = warp.flow_to_grid(np.nan_to_num(pair.flow(), nan=1e4)[None])[0].clip(-3, 3)
            self._grids.append(resize_labels(np.asarray(grid), (pairs.resizer.sizing.size,) * 2))

    def __len__(self) -> int:
        return len(self._pairs)

    def __call__(self, index: int, rng: np.random.Generator) -> Example:
        return {"before": self._pairs[index].before, "after": self._pairs[index].after, "grid": self._grids[index]}


@register_task("warp")
class WarpPretraining(Task):
    reads_masks = False
    takes_single_images = True
    trainable = TRAINED

    def architecture(self) -> Architecture:
        model = self.config.model
        correlation = dataclasses.asdict(LocalCorrelation(model.get("radius", LocalCorrelation.radius)))
        shape = {"encoder": model.encoder, "size": working_size(self.config.data), "width": model.width}
        form = {"residual": model.residual, "matchability": not model.residual, "correlation": correlation}
        return {"network": "warp_net", **shape, **form}

    def make_examples(self, pairs: TrainingSet) -> Examples:
        return _WithFlow(pairs) if self.config.augment.true_flow else super().make_examples(pairs)

    def loss(self, network: WarpNet, batch: Batch, keys: Array) -> tuple[Array, Metrics]:
        layers = range(1, 1 + self.config.augment.get("layers", 0))
        images = gather_batch(batch["after"][:, ::-1]).astype(jnp.float32)
        rows = shard_index() * len(keys) + jnp.arange(len(keys))
        others = [images[(rows + shift) % len(images)] for shift in layers]

        def draw(key: Array, example: Batch, others: list[Array]) -> tuple[Array, Array, Array]:
            kind, time, grid, first, second = jax.random.split(key, 5)
            image = jnp.where(jax.random.bernoulli(time), example["before"], example["after"]).astype(jnp.float32)
            source, target, truth = warped_pair(grid, image, others, self.config.augment.strength)
            if "grid" in example:
                real = jax.random.bernoulli(kind, self.config.augment.true_flow)
                made = {"after": source, "before": target, "grid": truth}
                source, target, truth = (jnp.where(real, example[name], x) for name, x in made.items())
            jitter = functools.partial(colour_jitter, strength=0.4, hue=0.05)
            return jitter(first, source), jitter(second, target), truth

        source, target, truth = jax.vmap(draw)(keys, batch, others)
        both = network.features(jnp.stack([source, target], 1).reshape(-1, *source.shape[1:]), self.dtype)
        pyramids = [[level[side::2] for level in both] for side in range(2)]
        grids, valid, flow = network(pyramids[0], pyramids[1]), warp.in_view(truth), warp.grid_to_flow(truth)
        errors = []
        for grid in grids:
            total, seen = (average_pool(x * valid[..., None], grid.shape[1:3]) for x in (flow, 1.0))
            coarse = warp.flow_to_grid(total / (seen + 1e-6) * grid.shape[1] / truth.shape[1])
            errors.append(grid_error(grid, coarse, seen[..., 0] > 0.99))
        metrics = {"epe": weighted_mean(jnp.linalg.norm(warp.grid_to_flow(grids[0]) - flow, axis=-1), valid)}
        loss = jnp.stack(errors).sum()
        if network.matchability is not None:
            logit = network.match_logit(pyramids[0], pyramids[1], grids)[..., 0]
            metrics["matchability"] = optax.sigmoid_binary_cross_entropy(logit, valid).mean()
            loss += 0.1 * metrics["matchability"]
        return loss, metrics
