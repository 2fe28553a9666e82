"""The losses of SACD-Net. `same` is the paper's M, 1 where nothing changed; `valid` is 1 in the common view.

Warped maps repeat their edge and `valid` has no gradient, so nothing is gained by moving a pixel out of view.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from scdjax.losses.supervised import weighted_mean
from scdjax.ops.norm import batch_norm
from scdjax.ops.warp import Grid, grid_to_flow, sample

Map = Float[Array, "n h w"]


class Weights(NamedTuple):
    """Of feature consistency, mask regularisation and semantic consistency."""

    alpha: float
    beta: float
    gamma: float


PAPER_WEIGHTS = Weights(alpha=4.0, beta=1.0, gamma=1.0)
DECIDING_COST = 4 * PAPER_WEIGHTS.beta
"""A pixel's loss, M cost - 2 beta log M, is least at M = 2 beta / cost, which is a half at this cost."""


def normalized(features: Array) -> Array:
    """Zero mean and unit variance in each channel, over the global batch."""
    width = features.shape[-1]
    return batch_norm(features.astype(jnp.float32), jnp.ones(width), jnp.zeros(width))[0]


def squared_distance(source: Array, target: Array, grid: Grid) -> Map:
    """The mean over channels (eq. 1's f_MSE)."""
    return jnp.square(sample(source, grid, clamp=True) - target).mean(-1)


def semantic_distance(source: Float[Array, "n h w classes"], target: Float[Array, "n h w classes"], grid: Grid) -> Map:
    """KL divergence of the warped source's class probabilities from the target's (eq. 5, with its misprint mended)."""
    warped = sample(jax.nn.softmax(source), grid, clamp=True)
    return (warped * (jnp.log(warped + 1e-8) - jax.nn.log_softmax(target))).sum(-1)


def consistency(distance: Map, same: Map, valid: Map) -> Float[Array, ""]:
    """Eq. 1 at one level, and eq. 4."""
    return weighted_mean(same * distance, valid)


def mask_regularization(target_logit: Map, source_logit: Map, grid: Grid, valid: Map) -> Float[Array, ""]:
    """Minus the log of the two masks' intersection (eq. 2 and 3), from their log odds of change.

    The grid gets no gradient from it, or the warp would learn to look away from changes.
    """
    warped = sample(source_logit[..., None], jax.lax.stop_gradient(grid), clamp=True)[..., 0]
    return weighted_mean(jax.nn.softplus(target_logit) + jax.nn.softplus(warped), valid)


def dividing_cost(cost: Map, valid: Map) -> Float[Array, ""]:
    """The cost that splits the global batch's pixels into a low and a high cluster (two means, on its square root)."""
    root = jnp.sqrt(jax.lax.stop_gradient(jnp.maximum(cost, 0)))
    split = weighted_mean(root, valid)
    for _ in range(6):
        split = (weighted_mean(root, valid * (root <= split)) + weighted_mean(root, valid * (root > split))) / 2
    return jnp.maximum(split * split, 1e-3)


def roughness(grid: Grid) -> Float[Array, ""]:
    """The flow's mean second difference, which is zero for any affine warp."""
    flow = grid_to_flow(grid)
    return jnp.abs(jnp.diff(flow, 2, 1)).mean() + jnp.abs(jnp.diff(flow, 2, 2)).mean()


def grid_error(grid: Grid, truth: Grid, valid: Map) -> Float[Array, ""]:
    """DGC-Net's masked L1 loss at one level."""
    return weighted_mean(jnp.abs(grid - truth).sum(-1), valid)
