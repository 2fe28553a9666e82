"""Encoders through their `EncoderSpec`s."""

import shutil

import numpy as np
import pytest
from records import assert_matches
from support import FEWSHOT, FINETUNE

import scdjax
from scdjax.features.compiled import Compiled
from scdjax.models.base import IMAGENET
from scdjax.ops.resize import space_to_depth
from scdjax.synthetic.scenes import scene
from scdjax.tasks.registry import make_task
from scdjax.weights.downloads import download
from scdjax.weights.pretrained import source_model
from scdjax.weights.state import tensors


@pytest.mark.parametrize("name", ["convnext_atto", "convnext_tiny"])
def test_convnext_is_recognised_and_matches_timm(name):
    torch, timm = pytest.importorskip("torch"), pytest.importorskip("timm")
    encoder, image = source_model(str(download(name))).network, scene(0, 96).before[None, :64]
    ours = Compiled(encoder).function(lambda encoder, x: encoder.encode(x))(image)
    reference = timm.create_model(name, checkpoint_path=str(download(name))).eval()
    with torch.no_grad():
        theirs = reference.forward_intermediates(torch.tensor(np.asarray(IMAGENET(image))).permute(0, 3, 1, 2))[1]
        norms = [*(stage.downsample[0] for stage in reference.stages[1:]), reference.head.norm]
        theirs = [norm(level) for norm, level in zip(norms, theirs, strict=True)]
    assert encoder.name == name
    for level, expected in zip(ours, theirs, strict=True):
        assert_matches(level, expected.numpy())


def test_convnext_learns_in_fewshot(photos, tmp_path):
    model = scdjax.train("fewshot", tmp_path, FEWSHOT | {"data.path": photos, "model.encoder": "convnext_atto"})
    assert scdjax.evaluate(scdjax.load(model, align=False), photos)["f1"] > 0.45


def test_convnext_fits_dr_tanet_and_dinov2_is_refused(photos):
    settings = FINETUNE | {"data.path": photos, "model.encoder": "convnext_atto"}
    task = make_task(scdjax.config.load("finetune", settings))
    pretrained = tensors(source_model("imagenet", "convnext_atto").network)
    assert all(np.array_equal(value, pretrained[name]) for name, value in tensors(task.network.after).items())
    assert scdjax.load(task.model, align=False).detect(*scene(0, 32)[:2]).probability.std() > 0
    with pytest.raises(scdjax.UserError, match="four levels"):
        make_task(scdjax.config.load("finetune", settings | {"model.encoder": "dinov2_small"}))


@scdjax.register_encoder("nearly_parallel")
def nearly_parallel():
    class Offset(scdjax.Encoder):
        def __call__(self, x):
            return [50 + space_to_depth(x, 16)]

    return scdjax.EncoderSpec(Offset, widths=(768,), strides=(16,))


def test_fewshot_is_not_silenced_by_an_encoder_whose_distances_are_all_small(photos, tmp_path):
    settings = FEWSHOT | {"data.path": photos, "model.encoder": "nearly_parallel", "init": "random"}
    scdjax.train("fewshot", tmp_path, settings)
    assert scdjax.evaluate(scdjax.load(tmp_path, align=False), photos, split="train")["f1"] > 0.3


def test_the_threshold_follows_the_weights_and_not_their_name(untrained, tmp_path):
    copy = shutil.copy(download("resnet18"), tmp_path / "mine.safetensors")
    assert scdjax.load(copy).model.network.midpoint == untrained.model.network.midpoint == 0.31
