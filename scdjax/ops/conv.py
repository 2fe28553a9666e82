"""Convolution and pooling with PyTorch's symmetric padding, in the form that is fastest on the backend."""

import functools
import itertools
from collections.abc import Callable

import jax
import jax.numpy as jnp
from flax import nnx
from jax import lax
from jaxtyping import Array, Float

from scdjax.ops import backend, winograd


def conv(
    x: Float[Array, "n h w c"], kernel: Float[Array, "k k c o"], *, stride: int = 1, dilation: int = 1
) -> Float[Array, "n y x o"]:
    """An odd square kernel, zero-padded so that the output has ceil(size / stride) cells."""
    if backend.target() != "cpu":
        return _native(x, kernel, stride, dilation)
    size, _, inputs, outputs = kernel.shape
    n, h, w, _ = x.shape
    if size == 1:
        return _as_product(x, kernel, stride, dilation)
    # Winograd's transforms pay off only with enough channels, and with enough tiles to share the kernel's.
    worthwhile = min(inputs, outputs) >= 24 and n * h * w >= 512 and min(h, w) >= winograd.TILE * dilation
    if size == 3 and stride == 1 and x.dtype == jnp.float32 and worthwhile:
        return _on_grids(winograd.conv3x3, x, kernel, dilation)
    if size == 3 and stride == 1 and max(h, w) <= 2 * dilation and n * h * w >= 256:
        return _on_grids(_all_to_all, x, kernel, dilation)
    if inputs >= 256:
        return _as_product(x, kernel, stride, dilation)
    return _native_with_product_gradient(x, kernel, stride, dilation)


def _on_grids(plain: Callable[[Array, Array], Array], x: Array, kernel: Array, d: int) -> Array:
    """A convolution of dilation `d` is a plain one on each of its interleaved grids."""
    n, h, w, c = x.shape
    x = jnp.pad(x, ((0, 0), (0, -h % d), (0, -w % d), (0, 0)))
    rows, columns = x.shape[1] // d, x.shape[2] // d
    grids = x.reshape(n, rows, d, columns, d, c).transpose(0, 2, 4, 1, 3, 5).reshape(-1, rows, columns, c)
    y = plain(grids, kernel).reshape(n, d, d, rows, columns, -1).transpose(0, 3, 1, 4, 2, 5)
    return y.reshape(n, rows * d, columns * d, -1)[:, :h, :w]


def _all_to_all(x: Array, kernel: Array) -> Array:
    """On a map of at most 2 x 2, a 3x3 window holds every cell. This spends nothing on the padding around them."""
    n, h, w, _ = x.shape
    windows = (kernel[1 - y : 1 - y + h, 1 - z : 1 - z + w] for y in range(h) for z in range(w))
    return jnp.stack([x.reshape(n, -1) @ each.reshape(x[0].size, -1) for each in windows], 1).reshape(n, h, w, -1)


def _native(x: Array, kernel: Array, stride: int, dilation: int) -> Array:
    pad = dilation * (kernel.shape[0] // 2)
    return lax.conv_general_dilated(
        x,
        kernel,
        (stride, stride),
        ((pad, pad), (pad, pad)),
        rhs_dilation=(dilation, dilation),
        dimension_numbers=("NHWC", "HWIO", "NHWC"),
        feature_group_count=x.shape[-1] // kernel.shape[2],
    )


def _taps(x: Array, axis: int, size: int, stride: int, dilation: int = 1, fill: float = 0.0) -> list[Array]:
    """What each of a window's `size` positions sees along one axis."""
    length, pad = x.shape[axis], dilation * (size // 2)
    x = jnp.pad(x, [(pad, pad) if a == axis else (0, 0) for a in range(x.ndim)], constant_values=fill)
    return [lax.slice_in_dim(x, i * dilation, i * dilation + length, stride, axis) for i in range(size)]


def _as_product(x: Array, kernel: Array, stride: int, dilation: int) -> Array:
    for axis in (2, 1):
        x = jnp.concatenate(_taps(x, axis, kernel.shape[0], stride, dilation), axis=-1)
    return (x.reshape(-1, x.shape[-1]) @ kernel.reshape(x.shape[-1], -1)).reshape(*x.shape[:3], -1)


def _product_gradient(stride: int, dilation: int, saved: tuple[Array, Array], grad: Array) -> tuple[Array, Array]:
    """XLA's own gradient of a convolution runs several times slower on CPU than these matrix products."""
    x, kernel = saved
    x_grad, kernel_grad = jax.vjp(functools.partial(_as_product, stride=stride, dilation=dilation), x, kernel)[1](grad)
    if stride == 1:
        x_grad = _native(grad, kernel[::-1, ::-1].swapaxes(2, 3), 1, dilation)
    return x_grad, kernel_grad


_native_with_product_gradient = jax.custom_vjp(_native, nondiff_argnums=(2, 3))
_native_with_product_gradient.defvjp(lambda x, k, s, d: (_native(x, k, s, d), (x, k)), _product_gradient)


def depthwise_conv(x: Float[Array, "n h w c"], kernel: Float[Array, "k k 1 c"], bias: Float[Array, "c"]) -> Array:
    """Stride 1. On a CPU, XLA fuses a sum of shifted maps into one pass, and its grouped convolution is slower."""
    if backend.target() != "cpu":
        return _native(x, kernel.astype(x.dtype), 1, 1) + bias.astype(x.dtype)
    size, (_, height, width, _) = len(kernel), x.shape
    padded, total = jnp.pad(x, [(0, 0), (size // 2,) * 2, (size // 2,) * 2, (0, 0)]), bias
    for row, column in itertools.product(range(size), repeat=2):
        total = total + padded[:, row : row + height, column : column + width] * kernel[row, column, 0]
    return total.astype(x.dtype)


def max_pool(x: Float[Array, "n h w c"], size: int) -> Float[Array, "n y x c"]:
    """Stride 2: VGG's plain 2x2 window, or ResNet's padded 3x3 one."""
    if backend.for_accelerator():
        return nnx.max_pool(x, (size, size), (2, 2), [(size % 2,) * 2] * 2)
    for axis in (1, 2):
        if size == 2:
            taps = [lax.slice_in_dim(x, i, x.shape[axis] // 2 * 2, 2, axis) for i in range(2)]
        else:
            taps = _taps(x, axis, size, 2, fill=float(jnp.finfo(x.dtype).min))
        # A select sends the gradient to one of equal values, as PyTorch does; `maximum` would split it.
        x = functools.reduce(lambda best, tap: jnp.where(tap > best, tap, best), taps)
    return x
