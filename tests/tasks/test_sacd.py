import json
import logging
import re
import shutil
from types import SimpleNamespace

import cv2
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from flax import nnx
from records import assert_close, state_dict
from safetensors.numpy import save_file
from scipy.ndimage import map_coordinates
from support import SACD, run, save

import scdjax
from scdjax import config
from scdjax.data.sources import open_pairs
from scdjax.errors import UserError
from scdjax.geometry import camera
from scdjax.geometry.perspective import perspective_crop
from scdjax.geometry.random_warps import random_warp, spline_basis
from scdjax.images.photos import read_image
from scdjax.losses import sacd
from scdjax.models.pspnet import PSPNet
from scdjax.models.semantic_cost import SemanticCost
from scdjax.ops import warp
from scdjax.synthetic.moved_layers import warped_pair
from scdjax.synthetic.scenes import scene
from scdjax.tasks.registry import make_task
from scdjax.training.logs import read_metrics
from scdjax.training.loop import train
from scdjax.weights import model_file
from scdjax.weights.state import tensors

RNG = np.random.default_rng(0)
STILL = warp.identity_grid((6, 6))[None]


@pytest.mark.parametrize(("clamp", "mode"), [(False, "grid-constant"), (True, "nearest")])
def test_sampling_matches_scipy(clamp, mode):
    x, grid = RNG.random((1, 5, 7, 1), np.float32), RNG.uniform(-1.5, 1.5, (1, 9, 9, 2)).astype(np.float32)
    expected = map_coordinates(x[0, ..., 0], [(grid[0, ..., 1] + 1) * 2, (grid[0, ..., 0] + 1) * 3], order=1, mode=mode)
    assert_close(warp.sample(x, grid, clamp=clamp)[0, ..., 0], expected)


def test_splines_pass_through_their_controls_and_random_warps_keep_a_view():
    np.testing.assert_allclose(spline_basis((7, 7), 3)[::3, ::3].reshape(9, 9), np.eye(9), atol=1e-5)
    grids = jax.jit(jax.vmap(lambda key: random_warp(key, (16, 16), 0.3)))(jax.random.split(jax.random.key(0), 30))
    assert (
        warp.in_view(grids).mean((1, 2)).min() > 0.4
        and np.abs(grids - warp.identity_grid((16, 16))).mean((1, 2, 3)).min() > 0.02
    )


def test_the_losses_are_least_where_the_method_says():
    cost, view = np.linspace(0.5, 20, 36, dtype=np.float32).reshape(1, 6, 6), np.ones((1, 6, 6))

    def loss(logit):
        return sacd.consistency(cost, jax.nn.sigmoid(-logit), view) + sacd.mask_regularization(
            logit, logit, STILL, view
        )

    best = np.minimum(2 / cost, 1 - 1e-6)
    assert np.abs(jax.grad(loss)(np.log((1 - best) / best))).max() < 1e-6
    assert 1 < sacd.dividing_cost(np.where(cost > 17, 9.0, 1.0), view) < 9
    a, b = RNG.standard_normal((2, 1, 6, 6, 4), np.float32)
    p, q = jax.nn.softmax(a), jax.nn.softmax(b)
    assert_close(sacd.semantic_distance(a, b, STILL), (p * np.log(p / q)).sum(-1))


def test_pixels_out_of_view_are_in_no_loss_and_nothing_draws_the_warp_out():
    def loss(grid, source, target):
        return sacd.consistency(sacd.squared_distance(source, target, grid), 1.0, warp.in_view(grid))

    grid, ones = STILL + np.float32([0.9, 0]), np.ones((1, 6, 6, 3), np.float32)
    value, grads = jax.value_and_grad(loss)(grid, ones, np.where(warp.in_view(grid)[..., None], 0 * ones, 50))
    assert value == pytest.approx(1) and np.abs(grads).max() < 1e-6  # zero padding would match this target better


def test_warp_then_segment_then_sacd_then_sacd_again(photos, tmp_path, capsys):
    data = shutil.copytree(photos, tmp_path / "data")
    for mask in data.glob("mask/*"):
        mask.write_bytes(b"not an image")
    small = {key: value for key, value in SACD.items() if key != "data.align"}
    train(
        config.load("warp", small | {"data.path": photos / "t0", "steps": 30, "optimizer.learning_rate": 0.01}),
        tmp_path / "warp",
    )
    errors = [row["epe"] for row in read_metrics(tmp_path / "warp")]
    assert np.mean(errors[-5:]) < 0.6 * np.mean(errors[:3])
    train(config.load("segment", {"data.size": 32, "data.scenes": 10, "steps": 2}), tmp_path / "segment")
    settings = SACD | {"data.path": data, "init": tmp_path / "warp", "model.segmenter": tmp_path / "segment"}
    train(config.load("sacd", settings | {"optimizer.segmenter_rate": 1e-5}), tmp_path / "sacd")
    assert {"feature3", "semantic", "mask"} <= read_metrics(tmp_path / "sacd")[0].keys()

    start, end = (
        tensors(make_task(config.load("sacd", settings)).network),
        tensors(model_file.load(tmp_path / "sacd").network),
    )
    for part, rate in {"warp.pyramid": 0, "warp.decoders": 1e-6, "masks": 1e-4, "segmenter": 1e-5}.items():
        moved = max(
            np.abs(end[name] - start[name]).max() for name in start if name.startswith(part) and "kernel" in name
        )
        assert moved == pytest.approx(3 * rate, rel=0.3)  # Adam's largest step is its rate
    assert all(np.array_equal(end[name], start[name]) for name in start if re.match(r"segmenter.*\.(mean|var)$", name))
    chained = make_task(config.load("sacd", SACD | {"data.path": data, "init": tmp_path / "sacd"}))
    jax.tree.map(np.testing.assert_array_equal, tensors(chained.network), end)

    image = save(tmp_path / "a.png", scene(0, 64).before[:50])
    assert run("detect", image, image, "--model", tmp_path / "sacd", "-o", tmp_path / "out") == 0
    assert np.load(tmp_path / "out/flow.npy").shape == (50, 64, 2) and read_image(
        tmp_path / "out/aligned.png"
    ).shape == (50, 64, 3)
    capsys.readouterr()
    assert run("evaluate", tmp_path / "sacd", "--data", "generated-moving", "--json", "--no-align") == 0
    assert json.loads(capsys.readouterr().out)["epe"] > 0


def test_a_made_pair_shows_its_source_at_its_grid_but_where_things_come_go_or_hide():
    photos = [cv2.GaussianBlur(scene(seed, 64).before, None, 1.5).astype(np.float32) for seed in range(3)]
    keys = jax.random.split(jax.random.key(0), 16)
    source, target, grid = jax.jit(jax.vmap(lambda key: warped_pair(key, photos[0], photos[1:], 0.25)))(keys)
    agrees = np.abs(warp.sample(source, grid, clamp=True) - target).max(-1) < 2
    steps = np.abs(np.diff(warp.grid_to_flow(grid), axis=2)).max((1, 2, 3))
    assert 0.7 < agrees.mean() < 0.98 and steps.max() > 2  # cut-outs break the flow


def test_sacd_quick_pretrains_its_warp_and_finds_change_with_no_mask(photos, tmp_path):
    data = shutil.copytree(photos, tmp_path / "data")
    shutil.rmtree(data / "mask")
    small = {"data.path": data, "data.size": 128, "data.align": False, "model.width": 0.125, "batch_size": 2}
    settings = small | {"model.segmenter": "resnet18", "steps": 2, "pretraining.steps": 3}
    model = scdjax.train("sacd_quick", tmp_path / "run", settings)
    pretrained = model_file.load(tmp_path / "run/pretraining")
    assert read_metrics(tmp_path / "run/pretraining")[-1]["step"] == 3 and not model.alignment["dense"]
    start, end = (tensors(each.decoders)["level2.final.kernel"] for each in (pretrained.network, model.network.warp))
    assert 0 < np.abs(end - start).max() < 0.2 * np.abs(start).max()

    before = scene(3, 128).before
    (after := before.copy())[24:104, 24:104] = scene(7, 128).before[48:, :80].swapaxes(0, 1)
    detector = scdjax.load(model, align=False)
    assert detector.detect(before, after).probability[48:80, 48:80].mean() > 0.3
    assert detector.detect(before, before).probability.max() < 0.1


def test_a_soft_photo_has_the_semantic_cost_of_a_sharp_one_and_a_blank_one_has_little():
    features = tuple(np.random.default_rng(0).normal(size=(2, 1, 6, 6, 64)).astype(np.float32))
    sharp, soft, blank = (
        jax.jit(SemanticCost())(features, features, np.full((1, 6, 6, 1), percent)).mean()
        for percent in (4.0, 0.8, 0.01)
    )
    assert soft > 0.9 * sharp and blank < 0.15 * sharp


def test_the_warp_learns_from_the_true_flow_of_generated_scenes(photos):
    settings = {"data.size": 32, "model.residual": True, "model.width": 0.125, "augment.true_flow": 1, "init": "random"}
    task = make_task(config.load("warp", settings | {"data.path": "generated-moving", "data.scenes": 5}))
    batch = {name: x[None] for name, x in task.examples(0, None).items()}
    _, metrics = nnx.jit(task.loss)(task.network, batch, jax.random.split(jax.random.key(0), 1))
    # Untrained, it finds no motion.
    assert metrics["epe"] == pytest.approx(np.nanmean(np.linalg.norm(task.pairs.pairs[0].flow(), axis=-1)), rel=1e-3)
    with pytest.raises(UserError, match="pairs with flow"):
        make_task(config.load("warp", settings | {"data.path": photos}))


@pytest.mark.parametrize("naive", [False, True])
def test_with_no_pretrained_warp_it_starts_from_no_motion(photos, naive, caplog):
    with caplog.at_level(logging.INFO, "scdjax"):
        task = make_task(config.load("sacd", SACD | {"data.path": photos, "model.naive": naive}))
    assert task.network.segmenter is None and ("without the semantic loss" in caplog.text) != naive
    images = jnp.asarray(np.stack(scene(0, 32)[:2]))
    _, metrics = nnx.jit(task.loss)(task.network, {"before": images, "after": images, "mask": 0 * images[..., 0]}, None)
    assert metrics["in_view"] == 1 and metrics["image" if naive else "feature3"] < 1e-6


def test_each_weight_moves_the_mask_though_the_loss_is_calibrated(photos):
    settings = SACD | {"data.path": photos, "init": "random"}
    task = make_task(config.load("sacd", settings))
    task.network.segmenter = nnx.data(PSPNet("resnet18", 3, 4, 1, rng=np.random.default_rng(0)))
    task.network.eval()
    before, after = (image[None] for image in scene(0, 32)[:2])
    batch, weights = {"before": before, "after": after, "mask": 0 * before[..., 0]}, dict(task.config.loss)

    @nnx.jit
    def pull_to_change(network, alpha, beta, gamma):
        """The loss's slope, downwards, as the log odds of change rise everywhere."""
        task.config = SimpleNamespace(model=task.config.model, loss=SimpleNamespace(**weights))
        vars(task.config.loss).update(alpha=alpha, beta=beta, gamma=gamma)

        def loss(offset):
            moved = nnx.clone(network)
            moved.masks["level1"].final.bias[...] += offset
            return task.loss(moved, batch, None)[0]

        return -jax.grad(loss)(0.0)

    usual = pull_to_change(task.network, 4.0, 1.0, 1.0)
    alpha, beta, gamma = (
        pull_to_change(task.network, *each) for each in ((8.0, 1.0, 1.0), (4.0, 2.0, 1.0), (4.0, 1.0, 99.0))
    )
    assert alpha > usual + 0.1 and beta < usual - 0.1 and gamma > usual + 0.01


def test_the_authors_checkpoints_load_from_a_path(photos, tmp_path):
    for name in ("dgcnet", "pspnet_resnet50"):
        save_file(state_dict(name), tmp_path / f"{name}.safetensors")
    settings = {"data.path": photos, "data.align": False, "init": tmp_path / "dgcnet.safetensors"}
    network = make_task(
        config.load("sacd", settings | {"model.segmenter": tmp_path / "pspnet_resnet50.safetensors"})
    ).network
    np.testing.assert_array_equal(
        network.warp.decoders["level0"].final.bias[...], state_dict("dgcnet")["reg_0.final.bias"]
    )
    np.testing.assert_array_equal(
        network.segmenter.classifier.bias[...], state_dict("pspnet_resnet50")["decode_head.conv_seg.bias"]
    )
    with pytest.raises(UserError, match=r"data\.size=240"):
        make_task(config.load("sacd", settings | {"data.size": 96}))


def test_a_perspective_view_looks_where_it_should():
    longitude = np.tile(np.linspace(-179.75, 179.75, 720, dtype=np.float32), (360, 1))
    view = perspective_crop(longitude, 30, 90)
    x, _, z = camera.rays(view.shape, 90, camera.rotation(30)).T
    assert view.shape == (229, 229) and perspective_crop(longitude[:100], 0, 90).shape == (106, 229)
    np.testing.assert_allclose(view, np.degrees(np.arctan2(x, z)).T, atol=0.05)


def test_views_keep_their_split_and_need_a_common_view(tmp_path):
    strip = np.hstack([scene(seed, 192).before for seed in range(4)])
    covered = np.where(np.abs(np.arange(768) - 384)[:, None] < 110, np.uint8(0), strip)
    for folder, image in (("t0", strip), ("t1", covered), ("mask", np.zeros(strip.shape[:2], np.uint8))):
        save(tmp_path / "panoramas" / folder / "00000002.png", image)
    assert run("views", tmp_path / "panoramas", "-o", tmp_path / "cut", "--headings", 4) == 0
    assert [(pair.name, pair.group) for pair in open_pairs(tmp_path / "cut")] == [
        (f"fold1/00000002_{i}", "fold1") for i in (1, 2, 3)
    ]

    assert run("views", tmp_path / "cut", "-o", tmp_path / "turned", "--yaw", 20, 30) == 0
    pair = open_pairs(tmp_path / "turned")[1]
    flow, (height, width) = pair.flow(), pair.mask().shape
    assert 20 <= np.degrees(np.arctan(abs(flow[height // 2, width // 2, 0]) / (width / 2))) <= 31
    seen = np.isfinite(flow[..., 0])
    x, y = np.round(flow + camera.pixel_grid(flow.shape))[seen].astype(int).T
    assert np.abs(pair.after().pixels[y, x].astype(int) - pair.before().pixels[seen]).mean() < 6
