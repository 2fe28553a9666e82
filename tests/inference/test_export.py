import argparse

import numpy as np
import pytest
from records import assert_matches, shapes, state_dict
from safetensors.numpy import load_file, save_file
from support import run

from scdjax.features.compiled import Compiled
from scdjax.models.base import CENTRED, IMAGENET
from scdjax.synthetic.scenes import scene
from scdjax.weights import downloads, model_file


def assert_same_tensors(ours, theirs):
    assert ours.keys() == theirs.keys()
    for key, value in theirs.items():
        assert ours[key].dtype == value.dtype and ours[key].shape == value.shape and np.array_equal(ours[key], value), (
            key
        )


@pytest.mark.parametrize("name", ["drtanet_resnet18", "tanet_k3_resnet18", "dsp_resnet50", "dgcnet", "pspnet_resnet50"])
def test_import_then_export_returns_the_same_tensors(name, tmp_path):
    state = {key: value + 7 if key.endswith("tracked") else value for key, value in state_dict(name).items()}
    save_file({f"module.{key}": np.asarray(value) for key, value in state.items()}, tmp_path / "theirs.safetensors")
    assert run("import", tmp_path / "theirs.safetensors", "-o", tmp_path / "model") == 0
    assert run("export", tmp_path / "model", "-o", tmp_path / "back.safetensors") == 0
    assert_same_tensors(load_file(tmp_path / "back.safetensors"), state)


def test_missing_and_unexpected_keys_are_named(tmp_path, capsys):
    state = load_file(downloads.download("resnet18"))
    state["layer9.weight"] = state.pop("layer2.0.bn1.bias")
    save_file(state, tmp_path / "odd.safetensors")
    assert run("import", tmp_path / "odd.safetensors", "-o", tmp_path / "model.safetensors") == 1
    assert "Missing keys:\n  layer2.0.bn1.bias\nUnexpected keys:\n  layer9.weight" in capsys.readouterr().err


def test_a_trained_tanet_has_the_authors_keys_and_is_not_overwritten(finetuned, tmp_path):
    assert run("export", finetuned, "-o", tmp_path / "net.safetensors") == 0
    assert {key: value.shape for key, value in load_file(tmp_path / "net.safetensors").items()} == shapes(
        "tanet_k3_resnet18"
    )
    assert run("export", finetuned, "-o", finetuned / "model.safetensors") == 1


def test_pth_files_go_both_ways_and_run_no_code(tmp_path, capsys):
    torch = pytest.importorskip("torch")
    state = load_file(downloads.download("resnet18"))
    wrapped = {"state_dict": {key: torch.from_numpy(value) for key, value in state.items()}, "best": np.float64(0.5)}
    torch.save(wrapped, tmp_path / "theirs.pth")
    assert run("import", tmp_path / "theirs.pth", "-o", tmp_path / "model.safetensors") == 0
    assert run("export", tmp_path / "model.safetensors", "-o", tmp_path / "back.pth") == 0
    assert_same_tensors({key: value.numpy() for key, value in torch.load(tmp_path / "back.pth").items()}, state)
    torch.save(wrapped | {"options": argparse.Namespace()}, tmp_path / "object.pth")
    assert run("import", tmp_path / "object.pth", "-o", tmp_path / "other") == 1
    assert "could run code" in capsys.readouterr().err


@pytest.mark.parametrize("source", ["pretrained", "finetuned"])
def test_an_encoder_gives_our_features_in_torchvision_and_timm(source, request, tmp_path):
    torch, torchvision, timm = (pytest.importorskip(name) for name in ("torch", "torchvision", "timm"))
    folder, image = request.getfixturevalue(source), scene(0, 128).before[None]
    assert run("export", folder, "-o", tmp_path / "encoder.pth", "--part", "encoder") == 0
    network, dsp = model_file.load(folder).network, source == "pretrained"
    # A DR-TANet pads with another grey, so its encoder agrees only away from the rim.
    level, inner = (3, slice(None)) if dsp else (0, slice(8, -8))
    ours = Compiled(network).function(lambda n, x: (n.encoder(IMAGENET(x)) if dsp else n.before(CENTRED(x)))[level])(
        image
    )
    plain = torchvision.models.resnet18()
    plain.fc = torch.nn.Identity()
    for resnet in (plain, timm.create_model("resnet18", num_classes=0)):
        resnet.load_state_dict(torch.load(tmp_path / "encoder.pth"), strict=True)
        for block, dilation in zip(resnet.layer4, (2, 4, 8), strict=False):  # the lines of docs/export.md
            for conv in block.modules():
                if isinstance(conv, torch.nn.Conv2d):
                    conv.stride = (1, 1)
                    if conv.kernel_size == (3, 3):
                        conv.dilation = conv.padding = (dilation, dilation)
        with torch.no_grad():
            theirs = torch.nn.Sequential(*list(resnet.eval().children())[: 5 + level])(
                torch.tensor(np.asarray(IMAGENET(image))).permute(0, 3, 1, 2)
            )
        assert_matches(ours[:, inner, inner], theirs.numpy()[..., inner, inner])
