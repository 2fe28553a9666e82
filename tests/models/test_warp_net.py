import jax.numpy as jnp
import numpy as np
from flax import nnx

from scdjax.models.warp_net import WarpNet
from scdjax.ops import backend, warp


def test_dgc_nets_grids_lose_nothing_to_bfloat16_features():
    rng = np.random.default_rng(0)
    network = WarpNet(32, width=0.05, matchability=False, rng=rng)
    network.eval()
    levels = list(zip(network.pyramid.strides, network.pyramid.widths, strict=True))
    pyramids = [[rng.random((1, 32 // s, 32 // s, width)).astype(jnp.bfloat16) for s, width in levels] for _ in "ab"]
    with backend.tracing_for("tpu"):
        rounded, exact = (
            nnx.jit(WarpNet.__call__)(network, *([x.astype(dtype) for x in each] for each in pyramids))
            for dtype in (jnp.bfloat16, np.float32)
        )
    for found, expected in zip(rounded, exact, strict=True):
        assert found.dtype == np.float32 and np.abs(found - expected).max() < 1e-5 * np.abs(expected).max()


def test_sampling_bfloat16_rounds_the_result_alone():
    rng = np.random.default_rng(0)
    x, grid = rng.random((1, 240, 240, 1)).astype(jnp.bfloat16), rng.uniform(-1, 1, (1, 9, 9, 2)).astype(np.float32)
    np.testing.assert_array_equal(warp.sample(x, grid), warp.sample(x.astype(np.float32), grid).astype(jnp.bfloat16))
