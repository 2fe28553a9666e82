"""A `Graph` as an ONNX model, which onnxruntime and, through onnx2torch, PyTorch run."""

import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime
from onnx import helper, numpy_helper

from scdjax.inference.graph.nodes import BATCH, Node, batches_in
from scdjax.inference.graph.translation import Graph

_OPSET = 13  # the newest whose every operator onnx2torch knows
_IR_VERSION = 7  # of the release that brought that opset


class _Writer:
    """Collects ONNX's nodes and initializers. Each method returns the name of a value."""

    def __init__(self, first_input: str) -> None:
        self.nodes: list[onnx.NodeProto] = []
        self.initializers: list[onnx.TensorProto] = []
        self._batch = self.add("Gather", self.add("Shape", first_input), self.array([0]))

    def array(self, value: Any, name: str = "") -> str:
        name = name or f"constant/{len(self.initializers)}"
        self.initializers.append(numpy_helper.from_array(np.asarray(value), name))
        return name

    def add(self, operator: str, *inputs: str, outputs: int = 1, **attributes: Any) -> str:
        """Returns the last output."""
        names = [f"{operator}/{len(self.nodes)}/{place}" for place in range(outputs)]
        self.nodes.append(helper.make_node(operator, inputs, names, **attributes))
        return names[-1]

    def _shape(self, node: Node) -> str:
        batches = [batches_in(size) for size in node.shape]
        fixed = self.array([0 if count else size for count, size in zip(batches, node.shape, strict=True)])
        return self.add("Add", self.add("Mul", self._batch, self.array(batches)), fixed) if any(batches) else fixed

    def write(self, node: Node, inputs: list[str]) -> str:
        given = node.attributes
        match operator := node.operator:
            case "Weight" | "Constant":
                return self.array(given["value"], f"weights/{given['name']}" if "name" in given else "")
            case "Cast":
                return self.add(operator, *inputs, to=helper.np_dtype_to_tensor_dtype(node.dtype))
            case "Reshape":
                sizes = [-1 if batches_in(size) else size for size in node.shape]
                return self.add(operator, *inputs, self.array(np.array(sizes, np.int64)))
            case "Expand":
                return self.add(operator, *inputs, self._shape(node))
            case "Slice":
                bounds = (self.array([given[key]]) for key in ("start", "stop", "axis", "step"))
                return self.add(operator, *inputs, *bounds)
            case "Pad":
                fill = np.asarray(given["fill"], node.dtype)
                return self.add(operator, *inputs, self.array(given["widths"].T.ravel()), self.array(fill))
            case "ReduceSum":
                # An axis at a time: onnxruntime adds term after term, which over a whole photo loses three digits.
                (total,) = inputs
                for axis in sorted(given["axes"]):
                    total = self.add(operator, total, self.array([axis - node.inputs[0].rank]), keepdims=0)
                return total
            case "ReduceMax" | "ReduceMin":
                return self.add(operator, *inputs, axes=given["axes"], keepdims=0)
            case "ArgMax" | "ArgMin":
                return self.add(operator, *inputs, axis=given["axes"][0], keepdims=0)
            case "ArgSort":
                length = self.array([node.shape[given["axis"]]])
                return self.add("TopK", *inputs, length, outputs=2, axis=given["axis"], largest=0)
            case "CumSum":
                return self.add(operator, *inputs, self.array(given["axis"]))
            case "Conv":
                settings = {"strides": given["strides"], "dilations": given["dilations"], "group": given["groups"]}
                window = node.inputs[1].shape[2:]
                return self.add(operator, *inputs, kernel_shape=window, pads=given["margins"] * 2, **settings)
        return self.add(operator, *inputs, **given)


def _described(values: dict[str, Node]) -> list[onnx.ValueInfoProto]:
    return [
        helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(x.dtype), [str(BATCH), *x.shape[1:]])
        for name, x in values.items()
    ]


def _folded(model: onnx.ModelProto) -> bytes:
    """With what follows from the weights alone computed: onnx2torch wants a convolution's kernel as a constant."""
    with tempfile.TemporaryDirectory() as scratch:
        options = onnxruntime.SessionOptions()
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_BASIC
        options.optimized_model_filepath = str(path := Path(scratch) / "folded.onnx")
        options.log_severity_level = 3
        onnxruntime.InferenceSession(model.SerializeToString(), options, providers=["CPUExecutionProvider"])
        return path.read_bytes()


def serialize(graph: Graph, threshold: float) -> bytes:
    names = {node: name for name, node in graph.inputs.items()}
    writer = _Writer(next(iter(graph.inputs)))
    for node in graph.nodes:
        if node not in names:
            names[node] = writer.write(node, [names[each] for each in node.inputs])
    ends = [helper.make_node("Identity", [names[node]], [name]) for name, node in graph.outputs.items()]
    inputs, outputs = _described(graph.inputs), _described(graph.outputs)
    model = helper.make_model(
        helper.make_graph(writer.nodes + ends, "detector", inputs, outputs, writer.initializers),
        opset_imports=[helper.make_opsetid("", _OPSET)],
        ir_version=_IR_VERSION,
        producer_name="scdjax",
    )
    model.metadata_props.add(key="threshold", value=str(threshold))
    return _folded(model)
