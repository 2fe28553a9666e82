"""A `Graph` as a PyTorch program. No operation names a device, so that the program can be moved to any."""

import io
import operator
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from scdjax.inference.graph.nodes import BATCH, Node, batches_in
from scdjax.inference.graph.translation import Graph

_EXAMPLE_BATCH = 2  # PyTorch takes a size of 1 for a constant


def _convolve(x: Tensor, kernel: Tensor, strides: Any, margins: Any, dilations: Any, groups: int) -> Tensor:
    return getattr(functional, f"conv{len(strides)}d")(x, kernel, None, strides, margins, dilations, groups)


def _take(x: Tensor, indices: Tensor, axis: int) -> Tensor:
    return x.index_select(axis, indices.flatten()).reshape([*x.shape[:axis], *indices.shape, *x.shape[axis + 1 :]])


_SAME_NAME = "Abs Add Atan Ceil Cos Erf Exp Floor Log MatMul Mul Neg Pow Relu Round Sigmoid Sign Sin Sqrt Sub Tanh"
_OPERATIONS: dict[str, Callable[..., Tensor]] = {
    **{name: getattr(torch, name.lower()) for name in _SAME_NAME.split()},
    **{name: getattr(torch, f"logical_{name.lower()}") for name in ("And", "Not", "Or", "Xor")},
    "ArgMax": lambda x, axes: x.argmax(*axes),
    "ArgMin": lambda x, axes: x.argmin(*axes),
    "ArgSort": lambda x, axis: x.argsort(dim=axis, stable=True),
    "Concat": lambda *parts, axis: torch.cat(parts, axis),
    "Conv": _convolve,
    "CumSum": lambda x, axis: x.cumsum(axis),
    "Div": lambda a, b: a / b if a.is_floating_point() else torch.div(a, b, rounding_mode="trunc"),
    "Equal": torch.eq,
    "Gather": _take,
    "GatherElements": lambda x, indices, axis: x.gather(axis, indices),
    "Greater": torch.gt,
    "GreaterOrEqual": torch.ge,
    "Less": torch.lt,
    "LessOrEqual": torch.le,
    "Max": torch.maximum,
    "Min": torch.minimum,
    "Pad": lambda x, widths, fill: functional.pad(x, widths[::-1].ravel().tolist(), value=fill),
    "ReduceMax": lambda x, axes: x.amax(axes),
    "ReduceMin": lambda x, axes: x.amin(axes),
    "ReduceSum": lambda x, axes: x.sum(axes),
    "Slice": lambda x, axis, start, stop, step: torch.ops.aten.slice(x, axis, start, stop, step),
    "Transpose": lambda x, perm: x.permute(perm),
    "Where": torch.where,
}


def _tensor(array: np.ndarray) -> Tensor:
    return torch.from_numpy(array.copy())


def _torch_type(node: Node) -> torch.dtype:
    return getattr(torch, node.dtype.name)


class GraphRunner(nn.Module):
    """Runs a graph. The weights that it uses lie under their own paths, as parameters and buffers."""

    def __init__(self, graph: Graph) -> None:
        super().__init__()
        self._graph, self._paths = graph, {}
        for node in graph.nodes:
            if node.operator == "Weight":
                self._paths[node] = self._hold(**node.attributes)
            elif node.operator == "Constant":
                self._paths[node] = self._hold(f"constants.{len(self._paths)}", node.attributes["value"], False)

    def _hold(self, name: str, value: np.ndarray, trainable: bool) -> str:
        """Returns the path, in which a name that PyTorch's modules have taken, such as `type`, has gained a `_`."""
        *owners, leaf = path = [f"{part}_" if hasattr(torch.fx.GraphModule, part) else part for part in name.split(".")]
        module: nn.Module = self
        for owner in owners:
            if not hasattr(module, owner):
                module.add_module(owner, nn.Module())
            module = getattr(module, owner)
        if trainable:
            module.register_parameter(leaf, nn.Parameter(_tensor(value)))
        else:
            module.register_buffer(leaf, _tensor(value))
        return ".".join(path)

    def forward(self, before: Tensor, after: Tensor) -> Tensor | tuple[Tensor, ...]:
        tensors = {node: operator.attrgetter(path)(self) for node, path in self._paths.items()}
        tensors |= zip(self._graph.inputs.values(), (before, after), strict=True)
        for node in self._graph.nodes:
            if node not in tensors:
                tensors[node] = self._compute(node, [tensors[each] for each in node.inputs], before.shape[0])
        outputs = tuple(tensors[node] for node in self._graph.outputs.values())
        return outputs if len(outputs) > 1 else outputs[0]

    @staticmethod
    def _compute(node: Node, inputs: list[Tensor], batch: int) -> Tensor:
        if node.operator == "Cast":  # `Tensor.to` would leave an assertion that the tensor is on the CPU
            return torch.ops.aten._to_copy(*inputs, dtype=_torch_type(node))
        if node.operator == "Reshape":
            return inputs[0].reshape([-1 if batches_in(size) else size for size in node.shape])
        if node.operator == "Expand":
            return inputs[0].expand([batches_in(size) * batch if batches_in(size) else size for size in node.shape])
        return _OPERATIONS[node.operator](*inputs, **node.attributes)


def serialize(graph: Graph, threshold: float) -> bytes:
    """What `torch.export.load` reads."""
    module = GraphRunner(graph)
    module.register_buffer("threshold", torch.tensor(threshold))
    examples = tuple(torch.zeros(_EXAMPLE_BATCH, *x.shape[1:], dtype=_torch_type(x)) for x in graph.inputs.values())
    free = {0: torch.export.Dim(str(BATCH))}
    program = torch.export.export(module, examples, dynamic_shapes=[free] * len(examples), strict=False)
    program.example_inputs = None  # they would be stored as a pickle
    for node in program.graph.nodes:
        node.meta.pop("stack_trace", None)  # which holds this machine's paths
    torch.export.save(program, buffer := io.BytesIO())
    return buffer.getvalue()
