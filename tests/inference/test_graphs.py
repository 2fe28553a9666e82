"""Exported graphs against JAX: primitive by primitive, then each kind of detector."""

import dataclasses
import re
import sys
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from flax import nnx
from jax import lax
from support import finish, launch, run

import scdjax
from scdjax.images.sizing import Sizing
from scdjax.inference.graph.detector import detector_graph
from scdjax.inference.graph.translation import translate
from scdjax.models.registry import build, complete
from scdjax.synthetic.scenes import scene
from scdjax.weights import model_file
from scdjax.weights.model import Model
from scdjax.weights.shipped import default_model
from scdjax.weights.state import variables

torch, onnxruntime, onnx, onnx2torch = map(pytest.importorskip, ("torch", "onnxruntime", "onnx", "onnx2torch"))
to_onnx, to_torch = (pytest.importorskip(f"scdjax.inference.graph.{name}") for name in ("to_onnx", "to_torch"))
pytestmark = pytest.mark.filterwarnings("ignore:Using a non-tuple sequence")  # onnx2torch's
RNG = np.random.default_rng(0)


def pairs(size):
    return [np.stack(images) for images in zip(*(scene(seed, size)[:2] for seed in range(3)), strict=True)]


def listed(outputs):
    return [x.detach().numpy() for x in ([outputs] if torch.is_tensor(outputs) else outputs)]


def operations(weights, before, after):
    """What the built-in networks do not use, and a plug-in may."""
    x, y, kernel = before / 255 - 0.5, after / 255, weights["layer.type"]
    rows, place = (before[:, 0, 0] % 8).astype(int), (after[0, 0, 0] % 9).astype(int)
    return {
        "transposed": lax.conv_transpose(x[None], kernel, (2, 2), "SAME"),
        "uneven": lax.conv_general_dilated(x[None], kernel, (2, 1), "SAME", None, (1, 2), ("NHWC", "HWIO", "NHWC")),
        "max_pool": nnx.max_pool(x, (3, 3), (2, 2), "SAME"),
        "avg_pool": nnx.avg_pool(x, (2, 2), (2, 2)),
        "nearest": jax.image.resize(x, (5, 13, 3), "nearest"),
        "cubic": jax.image.resize(x, (5, 13, 3), "cubic"),
        "coordinates": jax.scipy.ndimage.map_coordinates(x[..., 0], [9 * y[..., 0], 20 * x[..., 1]], 1),
        "attention": jax.nn.dot_product_attention(x[..., None], y[..., None], y[..., None]),
        "activations": jax.nn.gelu(x, approximate=False) + jax.nn.gelu(x) + jax.nn.softplus(x) + jax.nn.elu(x) ** 3,
        "pads": jnp.pad(x, 1, "reflect") + lax.pad(y, x.mean(), [(1, 1, 0), (-2, -3, 1), (2, 0, 0)]),
        "indexing": x[rows, ::-2] + kernel[0, 0, rows % 3, :1, None],
        "filled": jnp.take(y, rows + 3, 0, mode="fill", fill_value=7),
        "windows": lax.dynamic_slice(x, (place, 0, 0), (3, 8, 3)) + lax.dynamic_slice_in_dim(y, weights["start"], 3),
        "order": jnp.sort(x, 1) + jnp.argsort(rows)[:, None, None] + jnp.median(y) + lax.top_k(y, 2)[0].sum(),
        "classes": x.argmax(-1) + jnp.round(4 * y[..., 0]).astype(int) // 2 + (x > 0).any(-1) + jnp.arange(8),
        "logic": jnp.where(x > 0, y > 0.5, ~(x != y)).all(0),
        "joined": jnp.tile(jnp.stack(jnp.unstack(jnp.cumsum(x, 1), axis=2)), (1, 2, 1)),
        "fixed": kernel.sum(0),
    }


def test_what_a_plugin_may_use_gives_jaxs_results_and_gradients(tmp_path):
    weights = {"layer.type": RNG.standard_normal((3, 3, 3, 2), np.float32), "start": np.int32(6)}
    weights = {name: np.asarray(value) for name, value in weights.items()}
    images, example = RNG.integers(0, 256, (2, 3, 8, 8, 3), np.uint8), jax.ShapeDtypeStruct((8, 8, 3), np.uint8)
    graph = translate(operations, weights, {"layer.type"}, {"before": example, "after": example})

    @jax.jit
    def in_jax(kernel):
        def total(kernel):
            found = jax.vmap(operations, (None, 0, 0))(weights | {"layer.type": kernel}, *images)
            return sum(jnp.square(x).sum() for x in found.values()), found

        return jax.grad(total, has_aux=True)(kernel)

    gradient, expected = in_jax(weights["layer.type"])
    (file := tmp_path / "graph.pt2").write_bytes(to_torch.serialize(graph, 0.25))
    network, session = torch.export.load(file).module(), onnxruntime.InferenceSession(to_onnx.serialize(graph, 0.25))
    for count in (1, 3):
        outputs = network(*torch.from_numpy(images[:, :count]))
        for found in (listed(outputs), session.run(None, dict(zip(graph.inputs, images[:, :count], strict=True)))):
            for name, values in zip(graph.outputs, found, strict=True):
                np.testing.assert_allclose(values, expected[name][:count], atol=1e-5, err_msg=name)
    sum(x.square().sum() for x in outputs).backward()
    np.testing.assert_allclose(network.layer.type_.grad, gradient, rtol=1e-4, atol=1e-3)
    assert network.threshold == 0.25 and session.get_modelmeta().custom_metadata_map == {"threshold": "0.25"}
    assert all(x.is_meta for x in network.to("meta")(*torch.from_numpy(images).to("meta")))
    assert str(Path(scdjax.__file__).parent).encode() not in file.read_bytes()


def test_a_primitive_without_a_rule_is_named_unless_nothing_depends_on_it():
    example = {"x": jax.ShapeDtypeStruct((4,), np.float32)}
    assert translate(lambda _, x: {"y": (lax.cummax(x), -x)[1]}, {}, (), example).outputs["y"].operator == "Neg"
    with pytest.raises(scdjax.UserError, match="JAX's cummax, scatter, which"):
        translate(lambda _, x: {"y": lax.cummax(x).at[0].set(1)}, {}, (), example)


WARP = {"size": 32, "width": 0.125}
DETECTORS = {
    "dr_tanet": {"network": "tanet"},
    "fewshot": {"network": "comparison", "encoder": "convnext_atto", "width": 16},
    "change_vectors": {"network": "change_vectors", "encoder": "resnet18", "midpoint": 0.01},
    "sacd": {"network": "sacd", "warp": WARP | {"residual": True}},
}


@pytest.mark.parametrize("name", DETECTORS)
def test_a_detector_gives_our_output_in_onnxruntime_and_pytorch(name, tmp_path):
    architecture = complete(DETECTORS[name])
    model = Model(build(architecture, np.random.default_rng(0)), architecture, Sizing("resize", 32))
    for key, variable in variables(model.network).items():
        if key.endswith(("final.kernel", "rough.kernel")):  # these start at or near zero, which would hide faults
            variable.set_value(RNG.normal(0, 0.05, variable.shape).astype(np.float32))
    model_file.save(model, source := tmp_path / "model.safetensors")
    assert run("export", source, "-o", file := tmp_path / "net.onnx") == 0
    before, after = pairs(32)
    expected = list(scdjax.load(source, align=False).detect_many(zip(before, after, strict=True)))
    network, tensors = to_torch.GraphRunner(detector_graph(model)), list(map(torch.from_numpy, (before, after)))
    for probability, *flow in (
        onnxruntime.InferenceSession(file).run(None, {"before": before, "after": after}),
        listed(onnx2torch.convert(onnx.load(file)).eval()(*tensors)),
        listed(outputs := network(*tensors)),
    ):
        assert probability.std() > 1e-3 and len(flow) == (name == "sacd")
        for row, result in enumerate(expected):
            np.testing.assert_allclose(probability[row] * result.valid, result.probability, atol=1e-4)
            for each in flow:
                np.testing.assert_allclose(each[row], result.flow, atol=1e-3)
    sum(x.mean() for x in (outputs if flow else [outputs])).backward()
    assert all(weight.grad.isfinite().all() for weight in network.parameters())


WITH_TORCH_ALONE = """
import os, sys, numpy, torch
sys.modules.update(jax=None, scdjax=None)
os.chdir(sys.argv[1])
before, after, mask, expected = map(torch.from_numpy, numpy.load("pairs.npz").values())
{loading}
assert (probability - expected).abs().max() < 1e-4
assert (network(before[:1], after[:1]) - expected[:1]).abs().max() < 1e-4
first, batches = {{key: x.clone() for key, x in network.named_parameters()}}, [(before, after, mask)] * 3
{tuning}
losses = [torch.nn.functional.binary_cross_entropy(x, mask.float()) for x in (probability, network(before, after))]
assert losses[1] < 0.95 * losses[0], losses
print(*(key for key, x in network.named_parameters() if (x != first[key]).any()))
"""


def test_the_default_detector_is_loaded_and_tuned_by_the_lines_of_the_docs(tmp_path):
    model = default_model()
    model_file.save(model := dataclasses.replace(model, sizing=Sizing("resize", 64)), tmp_path / "model.safetensors")
    assert run("export", tmp_path / "model.safetensors", "-o", tmp_path / "detector.pt2") == 0
    before, _ = pairs(64)
    (after := before.copy())[:, 30:42, 20:32] = 255, 0, 0
    expected = scdjax.load(model, align=False).detect_many(zip(before, after, strict=True))
    probability = np.stack([result.probability for result in expected])
    np.savez(tmp_path / "pairs.npz", before, after, probability < 0.5, probability)
    page = (Path(__file__).parents[2] / "docs/export.md").read_text()
    loading, tuning, *_ = re.findall(r"```python\n(.*?)```", page, re.S)
    script = WITH_TORCH_ALONE.format(loading=loading, tuning=tuning)
    moved = finish(launch(tmp_path, program=["-c", script])).split()
    parameters = [key for key, variable in variables(model.network).items() if isinstance(variable, nnx.Param)]
    assert set(moved) == set(parameters) and len(tuning.splitlines()) == 5 and probability.std() > 0.01


def test_with_no_model_named_it_is_the_default_and_mistakes_are_explained(tmp_path, capsys, monkeypatch):
    assert run("export", "-o", tmp_path / "default.onnx", "--size", 40, 56) == 0
    assert onnxruntime.InferenceSession(tmp_path / "default.onnx").get_outputs()[0].shape == ["batch", 40, 56]
    monkeypatch.delitem(sys.modules, to_torch.__name__)
    monkeypatch.setitem(sys.modules, "torch", None)
    for words, message in {
        ("default", "-o", tmp_path / "net.safetensors"): "Export it as .pt2",
        ("-o", tmp_path / "net.pt2"): "pip install 'scdjax[torch]'",
        ("-o", tmp_path / "net.onnx", "--part", "encoder"): "holds a whole detector",
    }.items():
        assert run("export", *words) == 1 and message in capsys.readouterr().err
