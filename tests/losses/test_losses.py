import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest

from scdjax.losses import dsp, supervised

RNG = np.random.default_rng(0)


@pytest.mark.parametrize("differencing", [True, False])
@pytest.mark.parametrize("fault", ["identical pairs", "all zero", "a dead feature"])
def test_degenerate_batches_give_finite_gradients(fault, differencing):
    z = RNG.standard_normal((8, 2, 2, 16), np.float32)
    z = {"identical pairs": z[:, :1].repeat(2, 1), "all zero": 0 * z, "a dead feature": z * (np.arange(16) > 0)}[fault]
    value, grads = jax.value_and_grad(lambda z: sum(dsp.dsp_terms(z, z, differencing=differencing).values()))(z)
    assert np.isfinite(value) and np.isfinite(grads).all()


def test_without_differencing_before_is_correlated_with_after():
    z = RNG.standard_normal((64, 1, 2, 4), np.float32).repeat(2, 1)
    assert dsp.dsp_terms(z, z, differencing=False)["ssl"] < 0.01 < 3.9 < dsp.dsp_terms(z, z)["ssl"]


def test_effective_rank_sees_a_collapse():
    assert dsp.effective_rank(jnp.eye(8)) == pytest.approx(7, abs=1e-3)
    assert dsp.effective_rank(np.outer(np.arange(8.0), np.ones(5))) == pytest.approx(1, abs=1e-3)


def test_ignored_pixels_are_in_neither_supervised_loss():
    logits, change, kept = RNG.standard_normal((2, 5, 5, 2)), RNG.random((2, 5, 5)) > 0.7, RNG.random((2, 5, 5)) > 0.4
    logit = logits[..., 1] - logits[..., 0]
    expected = optax.softmax_cross_entropy_with_integer_labels(logits[kept], change[kept].astype(int)).mean()
    assert supervised.cross_entropy(logit, change, kept) == pytest.approx(float(expected), rel=1e-5)
    grads = jax.grad(lambda x: supervised.change_loss(x, change, kept, dice_weight=1)[0])(logit)
    assert not grads[~kept].any() and grads[kept].all()
    assert supervised.change_loss(logit, change, np.zeros_like(kept), dice_weight=1)[0] == 0
    assert supervised.dice(np.where(change, 50.0, -50.0), change, kept) == pytest.approx(0, abs=1e-6)
