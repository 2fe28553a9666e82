"""The layers that every network is made of.

Parameters are float32, and a layer computes in the type of its input. First values are drawn with NumPy, which
needs no compilation; `rng=None` leaves them zero, for a network whose weights are about to be loaded.
"""

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx
from jax import Array

from scdjax.ops import norm
from scdjax.ops.conv import conv

Rng = np.random.Generator | None


def generator_of(rngs: nnx.Rngs) -> np.random.Generator:
    return np.random.default_rng(np.asarray(jax.random.key_data(rngs.params())))


def normal(rng: Rng, shape: tuple[int, ...], deviation: float) -> nnx.Param:
    if rng is None:
        return constant(shape, 0.0)
    return nnx.Param(rng.standard_normal(shape, np.float32) * np.float32(deviation))


def constant(shape: int | tuple[int, ...], value: float) -> nnx.Param:
    return nnx.Param(np.broadcast_to(np.float32(value), shape))


class Conv(nnx.Module):
    """`gain` is the variance of the first weights times the fan-in. The default is PyTorch's."""

    def __init__(
        self,
        inputs: int,
        outputs: int,
        size: int,
        *,
        rng: Rng,
        stride: int = 1,
        dilation: int = 1,
        bias: bool = False,
        gain: float = 1 / 3,
    ) -> None:
        self.stride, self.dilation = stride, dilation
        self.kernel = normal(rng, (size, size, inputs, outputs), (gain / (size * size * inputs)) ** 0.5)
        self.bias = constant(outputs, 0.0) if bias else None

    def __call__(self, x: Array) -> Array:
        y = conv(x, self.kernel[...].astype(x.dtype), stride=self.stride, dilation=self.dilation)
        return y if self.bias is None else y + self.bias[...].astype(x.dtype)


class Linear(nnx.Module):
    def __init__(self, inputs: int, outputs: int, *, rng: Rng, bias: bool = True, gain: float = 1 / 3) -> None:
        self.kernel = normal(rng, (inputs, outputs), (gain / inputs) ** 0.5)
        self.bias = constant(outputs, 0.0) if bias else None

    def __call__(self, x: Array) -> Array:
        y = (x.reshape(-1, x.shape[-1]) @ self.kernel[...].astype(x.dtype)).reshape(*x.shape[:-1], -1)
        return y if self.bias is None else y + self.bias[...].astype(x.dtype)


class BatchNorm(nnx.Module):
    """PyTorch's BatchNorm over the global batch; `Module.train` and `Module.eval` switch it.

    `batches` is the number of interleaved batches that are normalised apart: see `ops.norm.batch_norm`.
    """

    def __init__(self, width: int) -> None:
        self.use_running_average, self.batches = False, 1
        self.scale, self.bias = constant(width, 1.0), constant(width, 0.0)
        self.mean, self.var = nnx.BatchStat(np.zeros(width, np.float32)), nnx.BatchStat(np.ones(width, np.float32))

    def __call__(self, x: Array) -> Array:
        if self.use_running_average:
            factor = self.scale[...] / jnp.sqrt(self.var[...] + norm.EPSILON)
            return (x * factor + (self.bias[...] - self.mean[...] * factor)).astype(x.dtype)
        y, mean, variance = norm.batch_norm(x, self.scale[...], self.bias[...], batches=self.batches)
        keep = 0.9**self.batches
        self.mean.set_value(keep * self.mean[...] + (1 - keep) * mean)
        self.var.set_value(keep * self.var[...] + (1 - keep) * variance)
        return y


class LayerNorm(nnx.Module):
    def __init__(self, width: int) -> None:
        self.scale, self.bias = constant(width, 1.0), constant(width, 0.0)

    def __call__(self, x: Array) -> Array:
        return (norm.standardize(x) * self.scale[...] + self.bias[...]).astype(x.dtype)


class ConvNorm(nnx.Module):
    """Convolution, BatchNorm and, unless `relu=False`, ReLU."""

    def __init__(
        self,
        inputs: int,
        outputs: int,
        size: int,
        *,
        rng: Rng,
        stride: int = 1,
        dilation: int = 1,
        bias: bool = False,
        relu: bool = True,
    ) -> None:
        self.conv = Conv(inputs, outputs, size, rng=rng, stride=stride, dilation=dilation, bias=bias, gain=2.0)
        self.norm, self.relu = BatchNorm(outputs), relu

    def __call__(self, x: Array) -> Array:
        y = self.norm(self.conv(x))
        return jax.nn.relu(y) if self.relu else y


class Block(nnx.Module):
    """A part whose activations are recomputed in the backward pass once `remat` is set on it."""

    def __init__(self) -> None:
        self.remat = False

    def forward(self, *inputs: Array) -> Array:
        raise NotImplementedError

    def __call__(self, *inputs: Array) -> Array:
        forward = type(self).forward
        return (nnx.remat(forward) if self.remat else forward)(self, *inputs)
