"""A detector's network as an ONNX graph, which onnxruntime and, through onnx2torch, PyTorch run without JAX."""

import tempfile
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx
from jax import Array

from scdjax.errors import UserError
from scdjax.models.prediction import Blend, Map, Prediction
from scdjax.ops import backend
from scdjax.ops.resize import average_pool, resize, resize_nearest
from scdjax.weights.model import Model

_OPSET = 13  # the newest whose every operator onnx2torch knows


def onnx_graph(model: Model, shape: tuple[int, int] | None = None) -> bytes:
    """From two uint8 images (1, height, width, 3) to the maps of the network's `Prediction`, by their names.

    Resizing and normalisation are inside. Coarse alignment and tiling are not.
    """
    try:
        import jax2onnx
        import onnxruntime
    except ImportError:
        raise UserError("An .onnx file needs the onnx extra: pip install 'scdjax[onnx]'.") from None
    shape = shape or model.sizing.tile((1, 1))
    if not 1 <= min(shape) <= max(shape) <= 4096:
        raise UserError(f"A graph takes images of 1 to 4096 pixels a side, not {shape[1]}x{shape[0]}.")
    working = model.sizing.shape(*shape)
    network = nnx.clone(model.network)
    network.eval()
    shrink = average_pool if working[0] * working[1] < shape[0] * shape[1] else resize

    def enlarged(found: Map) -> Array:
        if found.blend is Blend.NEAREST:
            return resize_nearest(found.values, shape)
        values = resize(found.values.reshape(1, *working, -1), shape).reshape(1, *shape, *found.values.shape[3:])
        return values * np.divide(shape, working, dtype="f")[::-1] if found.blend is Blend.OFFSETS else values

    def predict(before: Array, after: Array) -> Prediction:
        before, after = (shrink(image.astype(jnp.float32), working) for image in (before, after))
        return network.predict(before, after, jnp.float32)

    inputs = [jax.ShapeDtypeStruct((1, *shape, 3), jnp.uint8)] * 2
    with backend.tracing_for("onnx"):
        graph = jax2onnx.to_onnx(
            lambda before, after: [enlarged(found) for found in predict(before, after).values()],
            inputs,
            opset=_OPSET,
            input_names=["before", "after"],
            output_names=list(jax.eval_shape(predict, *inputs)),
        )
    graph.metadata_props.add(key="threshold", value=str(model.threshold))
    with tempfile.TemporaryDirectory() as scratch:
        # Folding turns computed shapes and weights into constants, without which onnx2torch cannot convert.
        options = onnxruntime.SessionOptions()
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_BASIC
        options.optimized_model_filepath = str(folded := Path(scratch) / "folded.onnx")
        options.log_severity_level = 3
        onnxruntime.InferenceSession(graph.SerializeToString(), options, providers=["CPUExecutionProvider"])
        return folded.read_bytes()
