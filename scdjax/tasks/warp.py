"""Pretraining the warping network on random warps of single images."""

import jax
import jax.numpy as jnp
import optax
from flax import nnx
from jax import Array
from ml_collections import ConfigDict

from scdjax.data.augment import colour_jitter
from scdjax.data.patches import Patches
from scdjax.data.training_set import TrainingSet
from scdjax.geometry.random_warps import random_warp
from scdjax.losses.sacd import grid_error
from scdjax.losses.supervised import weighted_mean
from scdjax.models.warp_net import WarpNet
from scdjax.ops import warp
from scdjax.ops.resize import average_pool
from scdjax.tasks.base import Batch, Metrics, Task
from scdjax.weights.pretrained import initialize

TRAINED = nnx.All(nnx.Param, nnx.Not(nnx.PathContains("pyramid")))


class Warp(Task):
    trainable = TRAINED

    def __init__(self, config: ConfigDict) -> None:
        super().__init__(config)
        model = config.model
        network = self.create(
            "warp_net",
            size=config.data.size,
            width=model.width,
            residual=model.residual,
            matchability=not model.residual,
        )
        self.pairs = TrainingSet(config.data, config.seed, masks=False, singles=True)
        self.examples = Patches(self.pairs, rotate=config.data.rotate)
        initialize(network, [network.pyramid], config.init, model.encoder)

    def loss(self, learner: WarpNet, batch: Batch, keys: Array) -> tuple[Array, Metrics]:
        def draw(key: Array, before: Array, after: Array) -> tuple[Array, Array, Array]:
            time, grid, first, second = jax.random.split(key, 4)
            image = jnp.where(jax.random.bernoulli(time), before, after).astype(jnp.float32)
            source, target = (colour_jitter(each, image, strength=0.4, hue=0.05) for each in (first, second))
            return source, target, random_warp(grid, (learner.size, learner.size), self.config.augment.strength)

        source, target, truth = jax.vmap(draw)(keys, batch["before"], batch["after"])
        pyramids = [learner.features(x, self.dtype) for x in (source, warp.sample(target, truth, clamp=True))]
        grids, view, flow = learner(pyramids[0], pyramids[1]), warp.in_view(truth), warp.grid_to_flow(truth)
        errors = []
        for grid in grids:
            coarse = warp.flow_to_grid(average_pool(flow, grid.shape[1:3]) * grid.shape[1] / learner.size)
            errors.append(grid_error(grid, coarse, warp.in_view(coarse)))
        metrics = {"epe": weighted_mean(jnp.linalg.norm(warp.grid_to_flow(grids[0]) - flow, axis=-1), view)}
        loss = jnp.stack(errors).sum()
        if learner.matchability is not None:
            logit = learner.match_logit(pyramids[0], pyramids[1], grids)[..., 0]
            metrics["matchability"] = optax.sigmoid_binary_cross_entropy(logit, view).mean()
            loss += 0.1 * metrics["matchability"]
        return loss, metrics
