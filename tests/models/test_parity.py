import jax
import jax.numpy as jnp
import numpy as np
import pytest
from flax import nnx
from parity import recipe
from records import assert_close, assert_matches, image, record, shapes, state_dict

from scdjax.errors import UserError
from scdjax.losses import dsp, supervised
from scdjax.models.projector import ProjectedEncoder
from scdjax.models.pspnet import PSPNet
from scdjax.models.sacd import Features, SACDNet
from scdjax.models.tanet import TANet
from scdjax.models.warp_net import WarpNet
from scdjax.weights.pytorch import load_state_dict, to_state_dict

SHAPE = (2, 3, 64, 96)


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("drtanet_resnet18", ("resnet18", 0, True)),
        ("tanet_k3_resnet18", ("resnet18", 3, False)),
        ("drtanet_resnet50", ("resnet50", 0, True)),
    ],
)
def test_tanet_matches_outputs_and_gradients(name, options):
    model, expected = TANet(*options, rng=None), record(name)
    load_state_dict(model, state_dict(name), name)
    assert {key: value.shape for key, value in to_state_dict(model).items()} == shapes(name)
    rgb = [image(time, SHAPE)[..., ::-1] for time in ("t0", "t1")]
    labels = recipe.sample("mask", (2, 64, 96)) > 0

    model.eval()
    assert_matches(nnx.jit(TANet.__call__)(model, *rgb), expected["logits"])

    def loss(model, before, after):
        logits = model(before, after)
        return supervised.cross_entropy(logits[..., 1] - logits[..., 0], labels, jnp.ones(labels.shape))

    model.train()
    # In float64, as recorded. In float32, rounding flips a few ReLUs and moves single norms by up to 2%.
    with jax.enable_x64():
        value, grads = nnx.jit(nnx.value_and_grad(loss))(model, *(x.astype(np.float64) for x in rgb))
    assert float(value) == pytest.approx(expected["train_loss"], rel=1e-4)
    nnx.update(model, grads)
    named = to_state_dict(model)
    norms = [np.linalg.norm(named[key].astype(np.float64)) for key in expected["grad_keys"]]
    np.testing.assert_allclose(norms, expected["grad_norms"], rtol=1e-4, atol=1e-8)


def test_tanet_refuses_the_setting_that_cannot_compare():
    with pytest.raises(UserError, match="refinement"):
        TANet("resnet18", 1, False, rng=None)


def test_dsp_network_matches():
    model, expected = ProjectedEncoder(rng=None), record("dsp_resnet50")
    load_state_dict(model, state_dict("dsp_resnet50"), "record", ignore=("dense_neck.",))
    model.eval()
    features, projection = nnx.jit(ProjectedEncoder.__call__)(model, image("t0", SHAPE))
    assert_matches(features, expected["features"])
    assert_close(projection, expected["projection"])


def test_dsp_losses_match():
    def views(make):
        return np.stack([np.stack([make(time + view) for view in "ab"], 1) for time in ("t0", "t1")], 1)

    embeddings = views(lambda v: 3 * recipe.sample(f"z_{v}", (16, 256)))
    features = views(lambda v: np.maximum(recipe.sample(f"f_{v}", (16, 32, 4, 4)), 0))
    terms, expected = jax.jit(dsp.dsp_terms)(embeddings, features), record("dsp_resnet50")
    for ours, theirs in (("ssl", "ssl"), ("ip", "ip_paper"), ("cr", "cr")):
        assert terms[ours] == pytest.approx(expected[theirs], rel=1e-4)


def test_sacd_with_fresh_feedback_is_dgc_net():
    warp, expected = WarpNet(rng=None), record("dgcnet")
    load_state_dict(warp, state_dict("dgcnet"), "record")
    assert {key: value.shape for key, value in to_state_dict(warp).items()} == shapes("dgcnet")
    sacd = SACDNet({"size": 240, "width": 1.0, "residual": False}, rng=np.random.default_rng(0))
    sacd.warp = warp

    @nnx.jit
    def run(sacd, source, target):
        pyramids, matchability = [sacd.warp.pyramid(x) for x in (source, target)], sacd.warp.matchability
        sacd.warp.matchability = None
        grids = sacd(*map(Features, pyramids)).grids
        sacd.warp.matchability = matchability
        return grids, sacd.warp.match_logit(*pyramids, grids)

    sacd.eval()
    grids, logit = run(sacd, *(image(time, (1, 3, 240, 240)) for time in ("t0", "t1")))
    for grid in reversed(grids):
        step = grid.shape[1] // 15
        assert_matches(grid[:, ::step, ::step], expected[f"grid_{grid.shape[1]}"], 1e-3)
    assert_matches(logit[:, ::16, ::16], expected["matchability"], 1e-3)


def test_pspnet_matches():
    model = PSPNet(rng=None)
    load_state_dict(model, state_dict("pspnet_resnet50"), "record", ignore=("auxiliary_head.",))
    model.eval()
    assert_matches(nnx.jit(PSPNet.__call__)(model, image("t0", (1, 3, 80, 112))), record("pspnet_resnet50")["logits"])
