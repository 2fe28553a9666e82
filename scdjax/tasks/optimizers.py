"""The `optimizer` section of a config as an optax transformation."""

import jax
import optax
from ml_collections import ConfigDict


def _kernels(params: optax.Params) -> optax.Params:
    return jax.tree.map(lambda value: value.ndim > 1, params)


def make_schedule(settings: ConfigDict, steps: int, peak: float) -> optax.Schedule:
    warmup = int(settings.warmup * steps)
    decay = {
        "cosine": optax.cosine_decay_schedule(peak, steps - warmup, alpha=1e-3),
        "linear": optax.linear_schedule(peak, 0.0, steps - warmup),
        "constant": optax.constant_schedule(peak),
    }[settings.schedule]
    return optax.join_schedules([optax.linear_schedule(peak / (warmup + 1), peak, max(warmup, 1)), decay], [warmup])


def make_optimizer(
    settings: ConfigDict, steps: int, learning_rate: float | None = None
) -> optax.GradientTransformation:
    """`adam` adds weight decay to the gradient, as PyTorch's Adam does. Biases and norms are never decayed."""
    rate = make_schedule(settings, steps, settings.learning_rate if learning_rate is None else learning_rate)
    decay = settings.weight_decay
    if settings.name == "lars":
        return optax.lars(rate, decay, _kernels, settings.get("trust", 0.001), trust_ratio_mask=_kernels)
    if settings.name == "adamw":
        return optax.adamw(rate, weight_decay=decay, mask=_kernels)
    return optax.chain(optax.add_decayed_weights(decay, _kernels), optax.adam(rate))
