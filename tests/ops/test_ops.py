"""Each fast form against a naive one."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from records import assert_close

from scdjax.ops import backend
from scdjax.ops.activation import gelu
from scdjax.ops.attention import global_attention, local_attention
from scdjax.ops.conv import conv, max_pool
from scdjax.ops.correlation import local_distances
from scdjax.ops.local import block_mean, local_variance
from scdjax.ops.norm import batch_norm, standardize
from scdjax.ops.resize import average_pool, blur, depth_to_space, resize, space_to_depth


def noise(*shape, seed=0):
    return np.random.default_rng((seed, *shape)).standard_normal(shape, np.float32)


def with_gradients(function, *inputs):
    @jax.jit
    def run(*inputs):
        out, backward = jax.vjp(function, *inputs)
        return out, *backward(noise(*out.shape, seed=9))

    return run(*inputs)


@pytest.mark.parametrize(
    ("shape", "size", "stride", "dilation"),
    [
        ((2, 23, 30, 24), 3, 1, 1),  # Winograd, with ragged tiles
        ((4, 17, 16, 24), 3, 1, 2),  # Winograd on interleaved grids
        ((4, 8, 8, 8), 3, 1, 4),  # grids of 2 x 2
        ((16, 3, 7, 8), 3, 1, 4),
        ((2, 5, 6, 256), 3, 2, 1),  # patches
        ((2, 9, 8, 8), 3, 1, 3),  # native, with our gradient
        ((2, 15, 16, 3), 7, 2, 1),
        ((2, 7, 8, 16), 1, 2, 1),
    ],
)
def test_cpu_convolutions_match_the_native_one(shape, size, stride, dilation):
    inputs = noise(*shape), noise(size, size, shape[-1], 32)
    results = []
    for target in ("cpu", "gpu"):
        with backend.tracing_for(target):
            results.append(with_gradients(lambda x, k: conv(x, k, stride=stride, dilation=dilation), *inputs))
    for ours, native in zip(*results, strict=True):
        assert_close(ours, native, 2e-5)


@pytest.mark.parametrize("target", ["cpu", "tpu"])
@pytest.mark.parametrize("radius", [(2, 2), (0, 7), (5, 0)])
def test_tiled_attention_matches_unfolded_keys(radius, target):
    (ry, rx), (n, h, w, c) = radius, (2, 9, 11, 8)

    def naive(q, k, v, rows, columns):
        places = [(i, j) for i in range(2 * ry + 1) for j in range(2 * rx + 1)]
        k, v = (jnp.pad(x, ((0, 0), (ry, ry), (rx, rx), (0, 0))) for x in (k, v))
        keys = jnp.stack([k[:, i : i + h, j : j + w] + rows[i] + columns[j] for i, j in places]).reshape(
            -1, n, h, w, 2, 4
        )
        values = jnp.stack([v[:, i : i + h, j : j + w] for i, j in places]).reshape(keys.shape)
        weights = jax.nn.softmax((keys * q.reshape(n, h, w, 2, 4)).sum(-1, keepdims=True), 0)
        return (weights * values).sum(0).reshape(q.shape)

    inputs = *(noise(n, h, w, c, seed=i) for i in range(3)), noise(2 * ry + 1, c), noise(2 * rx + 1, c, seed=1)
    with backend.tracing_for(target):
        ours = with_gradients(
            lambda q, k, v, *e: local_attention(q, k, v, radius=radius, groups=2, embeddings=e), *inputs
        )
    for got, expected in zip(ours, with_gradients(naive, *inputs), strict=True):
        np.testing.assert_allclose(got, expected, atol=1e-4)


@pytest.mark.parametrize(
    ("function", "shapes"),
    [
        pytest.param(gelu, [(4, 9)], id="gelu"),
        pytest.param(lambda x: standardize(x + 30), [(4, 9)], id="layer norm"),
        pytest.param(lambda *a: batch_norm(*a, batches=2)[0], [(6, 4, 5, 7), (7,), (7,)], id="batch norm"),
        pytest.param(lambda *a: global_attention(*a, 4), [(2, 5, 8)] * 3, id="attention"),
        pytest.param(lambda x: resize(x, (10, 4)), [(2, 5, 7, 3)], id="resize"),
        pytest.param(lambda x: max_pool(x, 2), [(1, 5, 6, 2)], id="VGG's pooling"),
        pytest.param(lambda x: max_pool(x, 3), [(1, 5, 6, 2)], id="ResNet's pooling"),
    ],
)
def test_the_standard_form_on_an_accelerator_matches_ours(function, shapes):
    inputs, results = [noise(*shape, seed=place) for place, shape in enumerate(shapes)], []
    for target in ("cpu", "gpu"):
        with backend.tracing_for(target):
            results.append(with_gradients(function, *inputs))
    for ours, standard in zip(*results, strict=True):
        assert_close(ours, standard, 2e-5)


def test_batch_norm_treats_each_view_as_a_call_of_its_own():
    def naive(x, scale, bias):
        views = [(v - v.mean((0, 1, 2))) / jnp.sqrt(v.var((0, 1, 2)) + 1e-5) * scale + bias for v in (x[0::2], x[1::2])]
        return jnp.stack(views, 1).reshape(x.shape)

    inputs = 3 + noise(6, 4, 5, 7), noise(7), noise(7, seed=1)
    ours = with_gradients(lambda *a: batch_norm(*a, batches=2)[0], *inputs)
    for got, expected in zip(ours, with_gradients(naive, *inputs), strict=True):
        assert_close(got, expected)
    assert_close(batch_norm(*inputs)[2], inputs[0].var((0, 1, 2), ddof=1))


@pytest.mark.parametrize("size", [(10, 14), (12, 9), (3, 4)])
def test_bilinear_resize_matches_jax(size):
    x = noise(2, 5, 7, 3)
    assert_close(resize(x, size), jax.image.resize(x, (2, *size, 3), "linear", antialias=False))


def test_pooling_and_blocks():
    x = noise(1, 5, 6, 2)
    padded = np.pad(x, ((0, 0), (1, 1), (1, 1), (0, 0)), constant_values=-np.inf)
    windows = np.lib.stride_tricks.sliding_window_view(padded, (3, 3), (1, 2))[:, ::2, ::2]
    np.testing.assert_array_equal(max_pool(x, 3), windows.max((-1, -2)))
    assert_close(average_pool(x, (2, 1))[0, :, 0], np.stack([x[0, :3].mean((0, 1)), x[0, 2:].mean((0, 1))]))
    np.testing.assert_array_equal(depth_to_space(space_to_depth(x, 2), 2), x[:, :4])


@pytest.mark.parametrize("radius", [1, 3])
def test_local_distances_are_those_of_a_loop_over_the_cells(radius):
    a, b = np.random.default_rng(0).random((2, 1, 5, 11, 6), np.float32)
    cosines = np.einsum(
        "yxc,ijc->yxij", *(x[0] / np.linalg.norm(x[0], axis=-1, keepdims=True) for x in (a + 1e-4, b + 1e-4))
    )
    found = local_distances(a, b, radius)
    for y, x in np.ndindex(5, 11):
        near = np.s_[max(y - radius, 0) : y + radius + 1, max(x - radius, 0) : x + radius + 1]
        best = sorted([1 - cosines[y, x][near].max(), 1 - cosines[near][..., y, x].max()])
        np.testing.assert_allclose(found.best_match[0, y, x], best, atol=1e-4)
        np.testing.assert_allclose(found.same_cell[0, y, x], 1 - cosines[y, x, y, x], atol=1e-4)


def test_local_distances_forgive_one_cell_and_ignore_order():
    a = noise(1, 6, 6, 32)
    one, two = (np.roll(a, cells, 2) for cells in (1, 2))
    same_cell, best_match = (each[0, :, 1:-1] for each in local_distances(a, one))
    assert same_cell.min() > 0.3 and np.abs(best_match).max() < 1e-5
    assert local_distances(a, two).best_match.min() > 0.2
    for forward, backward in zip(local_distances(a, two), local_distances(two, a), strict=True):
        np.testing.assert_allclose(forward, backward, atol=1e-6)


@pytest.mark.parametrize("shape", [(1, 1), (3, 4)])
def test_doubling_and_its_gradient_match_the_matrix_form(shape):
    results = []
    for target in ("cpu", "export"):
        with backend.tracing_for(target):
            results.append(with_gradients(lambda x: resize(x, (2 * shape[0], 2 * shape[1])), noise(2, *shape, 3)))
    jax.tree.map(assert_close, *results)


@pytest.mark.parametrize("side", [1, 2])
def test_local_variance_is_that_of_a_blur_and_is_not_lost_in_a_large_mean(side):
    x = noise(2, 12, 30, 3)
    mean, square = (block_mean(blur(each, 1.5), side) for each in (x, x * x))
    for offset in (0, 1000):
        np.testing.assert_allclose(local_variance(x + offset, 1.5, side), square - mean * mean, atol=3e-4)
