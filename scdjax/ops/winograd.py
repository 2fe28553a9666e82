"""A 3x3 convolution by Winograd's F(4x4, 3x3) (Lavin and Gray 2016): a quarter of the multiplications.

Each transform is one matrix product with a Kronecker square, which XLA's CPU backend runs faster than the sparse
sums that it stands for. The result is within about 3e-5 of the direct one in float32; lower precision will not do.
"""

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Float

TILE, SPAN = 4, 6


def _transforms() -> tuple[np.ndarray, ...]:
    """Toom-Cook matrices for the input, the kernel and the output, from five points and infinity."""
    points = np.array([0, 0.625, -0.625, 1.5, -1.5])  # better conditioned than 0, 1, -1, 2, -2

    def evaluation(terms: int) -> np.ndarray:
        return np.vstack([np.vander(points, terms, increasing=True), np.eye(terms)[-1]])

    matrices = np.linalg.inv(evaluation(SPAN)).T, evaluation(3), evaluation(TILE).T
    return tuple(np.kron(m, m).astype(np.float32) for m in matrices)


_INPUT, _KERNEL, _OUTPUT = _transforms()


def _input_spectrum(x: Float[Array, "n h w c"]) -> Float[Array, "36 tiles c"]:
    n, h, w, c = x.shape
    halo, padding = SPAN - TILE, (1, TILE - 1)  # so that a tile's halo is the start of the next tile
    x = jnp.pad(x, ((0, 0), padding, padding, (0, 0))).reshape(n, h // TILE + 1, TILE, w // TILE + 1, TILE, c)
    x = x.transpose(2, 4, 0, 1, 3, 5)
    x = jnp.concatenate([x[:, :, :, :, :-1], x[:, :halo, :, :, 1:]], 1)
    x = jnp.concatenate([x[:, :, :, :-1], x[:halo, :, :, 1:]], 0)
    return (_INPUT @ x.reshape(SPAN**2, -1)).reshape(SPAN**2, -1, c)


def _convolve(x: Array, kernel: Array) -> Array:
    n, h, w, c = x.shape
    product = _input_spectrum(x) @ (_KERNEL @ kernel.reshape(9, -1)).reshape(SPAN**2, c, -1)
    tiles = (_OUTPUT @ product.reshape(SPAN**2, -1)).reshape(TILE, TILE, n, h // TILE, w // TILE, -1)
    return tiles.transpose(2, 3, 0, 4, 1, 5).reshape(n, h, w, -1)


def _backward(saved: tuple[Array, Array], grad: Array) -> tuple[Array, Array]:
    # Autodiff would keep the 2.25 times larger spectrum and scatter 36 slices back; this recomputes and gathers.
    x, kernel = saved
    n, h, w, c = grad.shape
    grad = lax.optimization_barrier(grad)  # or what computes it is fused into the transposition, and loses its order
    tiles = grad.reshape(n, h // TILE, TILE, w // TILE, TILE, c).transpose(2, 4, 0, 1, 3, 5)
    spectrum = (_OUTPUT.T @ tiles.reshape(TILE**2, -1)).reshape(SPAN**2, -1, c)
    # The barrier stops XLA from merging this spectrum with the forward one, and so keeping that alive.
    x, spectrum = lax.optimization_barrier((x, spectrum))
    kernel_spectrum = jnp.einsum("ktc,kto->kco", _input_spectrum(x), spectrum)
    kernel_grad = (_KERNEL.T @ kernel_spectrum.reshape(SPAN**2, -1)).reshape(kernel.shape)
    return _convolve(grad, kernel[::-1, ::-1].swapaxes(2, 3)), kernel_grad


_whole_tiles = jax.custom_vjp(_convolve)
_whole_tiles.defvjp(lambda x, kernel: (_convolve(x, kernel), (x, kernel)), _backward)


def conv3x3(x: Float[Array, "n h w c"], kernel: Float[Array, "3 3 c o"]) -> Float[Array, "n h w o"]:
    """Stride 1, zero padding."""
    _, h, w, _ = x.shape
    return _whole_tiles(jnp.pad(x, ((0, 0), (0, -h % TILE), (0, -w % TILE), (0, 0))), kernel)[:, :h, :w]
