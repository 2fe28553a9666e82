"""The few operations of an exported graph, under ONNX's names.

A size is a number or a multiple of the symbolic batch size, and at most one size of an array is symbolic.
"""

import dataclasses
import itertools
from collections.abc import Iterable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.typing import DTypeLike

(BATCH,) = jax.export.symbolic_shape("batch")
Size = Any
Axes = Sequence[int]
_TO_BOOL = ("Equal", "Less", "LessOrEqual", "Greater", "GreaterOrEqual")


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Node:
    """An array, and how it is computed. An `Input`, a `Weight` and a `Constant` have no inputs."""

    operator: str
    inputs: Sequence["Node"]
    shape: tuple[Size, ...]
    dtype: np.dtype
    attributes: dict[str, Any] = dataclasses.field(default_factory=dict)
    number: int = dataclasses.field(default_factory=itertools.count().__next__)
    """Higher than that of any input."""

    @property
    def rank(self) -> int:
        return len(self.shape)


def in_order(outputs: Iterable[Node]) -> list[Node]:
    """All that the outputs depend on, each after its inputs."""
    found, waiting = set(), list(outputs)
    while waiting:
        if (node := waiting.pop()) not in found:
            found.add(node)
            waiting += node.inputs
    return sorted(found, key=lambda node: node.number)


def batches_in(size: Size) -> int:
    """How many times the batch size it is; 0 for a fixed size."""
    return int(size // BATCH) if jax.export.is_symbolic_dim(size) else 0


def working_type(dtype: DTypeLike) -> np.dtype:
    """float32, int64 or bool: the types for which both runtimes have every operation."""
    return np.dtype("float32" if jnp.issubdtype(dtype, jnp.floating) else "bool" if dtype == np.bool_ else "int64")


def _sizes(shape: Iterable[Size]) -> tuple[Size, ...]:
    return tuple(size if batches_in(size) else int(size) for size in shape)


def _resized(x: Node, axis: int, *sizes: Size) -> tuple[Size, ...]:
    return _sizes((*x.shape[:axis], *sizes, *x.shape[axis + 1 :]))


def constant(value: Any, dtype: DTypeLike) -> Node:
    array = np.asarray(value).astype(dtype)
    return Node("Constant", (), array.shape, array.dtype, {"value": array})


def cast(x: Node, dtype: DTypeLike) -> Node:
    if x.dtype == dtype:
        return x
    if x.operator == "Constant":
        return constant(x.attributes["value"], dtype)
    if x.operator == "Cast" and x.inputs[0].dtype == np.uint8:  # pixels need not pass through int64
        return cast(x.inputs[0], dtype)
    return Node("Cast", [x], x.shape, np.dtype(dtype))


def apply(operator: str, *operands: Node | float) -> Node:
    """An operation on each element, with broadcasting. Numbers take the type of the last array."""
    dtype = [x for x in operands if isinstance(x, Node)][-1].dtype
    inputs = [x if isinstance(x, Node) else constant(x, dtype) for x in operands]
    shape = jnp.broadcast_shapes(*(x.shape for x in inputs))
    return Node(operator, inputs, shape, np.dtype(bool) if operator in _TO_BOOL else dtype)


def reshape(x: Node, shape: Iterable[Size]) -> Node:
    x, shape = x.inputs[0] if x.operator == "Reshape" else x, _sizes(shape)
    if x.operator == "Constant":
        return constant(x.attributes["value"].reshape(shape), x.dtype)
    return x if x.shape == shape else Node("Reshape", [x], shape, x.dtype)


def expand(x: Node, shape: Iterable[Size]) -> Node:
    shape = _sizes(shape)
    return x if x.shape == shape else Node("Expand", [x], shape, x.dtype)


def transpose(x: Node, order: Iterable[int]) -> Node:
    axes = [int(axis) for axis in order]
    if x.operator == "Transpose":
        x, axes = x.inputs[0], [x.attributes["perm"][axis] for axis in axes]
    shape, long_axes = tuple(x.shape[axis] for axis in axes), [axis for axis in axes if x.shape[axis] != 1]
    if long_axes == sorted(long_axes):
        return reshape(x, shape)
    return Node("Transpose", [x], shape, x.dtype, {"perm": axes})


def cut(x: Node, axis: int, start: int, stop: Size, step: int = 1) -> Node:
    if (start, stop, step) == (0, x.shape[axis], 1):
        return x
    bounds = {"start": int(start), "stop": int(stop), "axis": int(axis), "step": int(step)}
    return Node("Slice", [x], _resized(x, axis, len(range(start, stop, step))), x.dtype, bounds)


def concatenate(parts: Sequence[Node], axis: int) -> Node:
    shape = _resized(parts[0], axis, sum(part.shape[axis] for part in parts))
    return Node("Concat", parts, shape, parts[0].dtype, {"axis": int(axis)})


def pad(x: Node, widths: Sequence[Sequence[int]], fill: float) -> Node:
    """`widths` are those before and after each axis."""
    if not np.any(widths):
        return x
    if x.dtype == bool:
        return cast(pad(cast(x, np.int64), widths, int(fill)), bool)
    shape = _sizes(size + sum(sides) for size, sides in zip(x.shape, widths, strict=True))
    return Node("Pad", [x], shape, x.dtype, {"widths": np.array(widths), "fill": fill})


def take(x: Node, indices: Node, axis: int) -> Node:
    return Node("Gather", [x, indices], _resized(x, axis, *indices.shape), x.dtype, {"axis": int(axis)})


def take_along(x: Node, indices: Node, axis: int) -> Node:
    return Node("GatherElements", [x, indices], indices.shape, x.dtype, {"axis": int(axis)})


def reduce(operator: str, x: Node, axes: Axes) -> Node:
    """`ReduceSum`, `ReduceMax` or `ReduceMin`; or `ArgMax` or `ArgMin`, of one axis."""
    shape, axes = [size for axis, size in enumerate(x.shape) if axis not in axes], [int(axis) for axis in axes]
    if all(x.shape[axis] == 1 for axis in axes) and operator.startswith("Reduce"):
        return reshape(x, shape)
    x = cast(x, np.int64) if x.dtype == bool else x
    dtype = x.dtype if operator.startswith("Reduce") else np.dtype("int64")
    return Node(operator, [x], tuple(shape), dtype, {"axes": axes})


def cumulative_sum(x: Node, axis: int) -> Node:
    return Node("CumSum", [x], x.shape, x.dtype, {"axis": int(axis)})


def ascending_order(x: Node, axis: int) -> Node:
    """The indices of a stable sort."""
    return Node("ArgSort", [x], x.shape, np.dtype("int64"), {"axis": int(axis)})


def counting(length: Size, axis: int = 0, rank: int = 1) -> Node:
    """0, 1, 2 and so on, along one axis of an array of that rank."""
    if batches_in(length):
        numbers = apply("Sub", cumulative_sum(expand(constant([1], np.int64), [length]), 0), 1)
    else:
        numbers = constant(np.arange(length), np.int64)
    return reshape(numbers, [length if each == axis else 1 for each in range(rank)])


def matmul(a: Node, b: Node) -> Node:
    return Node("MatMul", [a, b], (*a.shape[:-1], b.shape[-1]), a.dtype)


def convolve(x: Node, kernel: Node, *, strides: Axes, margins: Axes, dilations: Axes, groups: int) -> Node:
    """In PyTorch's layouts. `margins` are the zeros on both sides of each axis."""
    settings = {"strides": _sizes(strides), "margins": _sizes(margins), "dilations": _sizes(dilations)}
    axes = zip(x.shape[2:], kernel.shape[2:], strides, margins, dilations, strict=True)
    lengths = [(side + 2 * margin - step * (size - 1) - 1) // stride + 1 for side, size, stride, margin, step in axes]
    return Node("Conv", [x, kernel], (x.shape[0], kernel.shape[0], *lengths), x.dtype, settings | {"groups": groups})
