"""Losses against a label per pixel, over the global batch. A pixel of weight 0 is ignored."""

import jax
import jax.numpy as jnp
import optax
from jaxtyping import Array, Float

from scdjax.ops.collectives import mean_shards, sum_shards


def weighted_mean(values: Array, weight: Array) -> Float[Array, ""]:
    """Zero where nothing has weight."""
    weight = jnp.broadcast_to(weight, values.shape).astype(jnp.float32)
    return sum_shards((values * weight).sum()) / jnp.maximum(sum_shards(weight.sum()), 1e-6)


def cross_entropy(logit: Float[Array, "b h w"], change: Array, weight: Array) -> Float[Array, ""]:
    """`logit` is the log odds of change: with two classes, the difference of their logits."""
    return weighted_mean(optax.sigmoid_binary_cross_entropy(logit, change.astype(jnp.float32)), weight)


def dice(logit: Float[Array, "b h w"], change: Array, weight: Array) -> Float[Array, ""]:
    """One minus the soft F1 of the batch. Unlike cross-entropy, it weighs rare change as much as common change."""
    probability = jax.nn.sigmoid(logit)
    overlap, total = sum_shards(((probability * change * weight).sum(), ((probability + change) * weight).sum()))
    return 1 - (2 * overlap + 1) / (total + 1)


def dice_of_each(logit: Float[Array, "b h w"], change: Array, weight: Array, smoothing: float = 64) -> Float[Array, ""]:
    """The mean of the examples' own Dice losses, in which a small change weighs as much as a large one.

    With no change, marking `smoothing` pixels costs a half.
    """
    probability = jax.nn.sigmoid(logit) * weight
    overlap, total = (probability * change).sum((1, 2)), (probability + change * weight).sum((1, 2))
    return mean_shards((1 - (2 * overlap + smoothing) / (total + smoothing)).mean())


def change_loss(
    logit: Float[Array, "b h w"], change: Array, weight: Array, *, dice_weight: float = 1.0
) -> tuple[Float[Array, ""], dict[str, Array]]:
    """Cross-entropy plus Dice over the global batch, under `jit` and `pmap` alike.

    Args:
        logit: The log odds of change.
        change: True where the label is change.
        weight: Of each pixel; 0 or False leaves it out.
        dice_weight: Dice's weight beside cross-entropy.

    Returns:
        The loss, and its terms and the share of pixels marked: what `Task.loss` returns.

    Example:
        >>> mask = np.uint8([[[0, 1, scdjax.IGNORE]]])
        >>> loss, terms = scdjax.change_loss(np.float32([[[-20, 20, 20]]]), mask == 1, mask != scdjax.IGNORE)
        >>> round(float(loss), 3), float(terms["marked"])
        (0.0, 0.5)
    """
    terms = {"cross_entropy": cross_entropy(logit, change, weight), "dice": dice(logit, change, weight)}
    return terms["cross_entropy"] + dice_weight * terms["dice"], terms | {"marked": weighted_mean(logit > 0, weight)}
