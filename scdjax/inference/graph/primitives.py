"""JAX's primitives as nodes. A rule takes the operands, and the primitive's parameters by name."""

import functools
import itertools
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from jax import lax

from scdjax.inference.graph import nodes
from scdjax.inference.graph.nodes import Axes, Node, apply, cast, constant, counting, cut, reshape, take, transpose

Padding = Sequence[Sequence[int]]
Rule = Callable[..., Node | Sequence[Node]]


def _broadcast(x: Node, *, shape: Axes, broadcast_dimensions: Axes, **_: Any) -> Node:
    sizes = dict(zip(broadcast_dimensions, x.shape, strict=True))
    return nodes.expand(reshape(x, [sizes.get(axis, 1) for axis in range(len(shape))]), shape)


def _squeeze(x: Node, *, dimensions: Axes, **_: Any) -> Node:
    return reshape(x, [size for axis, size in enumerate(x.shape) if axis not in dimensions])


def _with_axis(x: Node, axis: int) -> Node:
    return reshape(x, (*x.shape[:axis], 1, *x.shape[axis:]))


def _slice(x: Node, *, start_indices: Axes, limit_indices: Axes, strides: Axes | None, **_: Any) -> Node:
    for axis, bounds in enumerate(zip(start_indices, limit_indices, strides or [1] * x.rank, strict=True)):
        x = cut(x, axis, *bounds)
    return x


def _split(x: Node, *, sizes: Axes, axis: int, **_: Any) -> list[Node]:
    return [cut(x, axis, end - size, end) for size, end in zip(sizes, itertools.accumulate(sizes), strict=True)]


def _unstack(x: Node, *, axis: int, **_: Any) -> list[Node]:
    return [_squeeze(part, dimensions=[axis]) for part in _split(x, sizes=[1] * x.shape[axis], axis=axis)]


def _tile(x: Node, *, reps: Axes, **_: Any) -> Node:
    for axis, count in enumerate(reps):
        x = nodes.concatenate([x] * count, axis) if count > 1 else x
    return x


def _reverse(x: Node, *, dimensions: Axes, **_: Any) -> Node:
    for axis in dimensions:
        x = take(x, constant(np.arange(x.shape[axis])[::-1], np.int64), axis)
    return x


def _clamp(low: Node | int, x: Node, high: Node | int) -> Node:
    return apply("Min", apply("Max", x, low), high)


def _dynamic_slice(x: Node, *starts: Node, slice_sizes: Axes, **_: Any) -> Node:
    for axis, (start, size) in enumerate(zip(starts, slice_sizes, strict=True)):
        if size != x.shape[axis]:
            x = take(x, apply("Add", _clamp(0, start, x.shape[axis] - size), counting(size)), axis)
    return x


def _padded(x: Node, fill: float, sides: Padding, gaps: Axes) -> Node:
    """`gaps` lie between the cells of each axis. A negative side crops."""
    for axis, gap in enumerate(gaps):
        if gap:
            length, widths = x.shape[axis] * (gap + 1), [(0, gap * (each == axis + 1)) for each in range(x.rank + 1)]
            spread = nodes.pad(_with_axis(x, axis + 1), widths, fill)
            x = cut(reshape(spread, (*x.shape[:axis], length, *x.shape[axis + 1 :])), axis, 0, length - gap)
    x = nodes.pad(x, np.maximum(sides, 0).tolist(), fill)
    for axis, (low, high) in enumerate(np.minimum(sides, 0).tolist()):
        x = cut(x, axis, -low, x.shape[axis] + high)
    return x


def _pad(x: Node, fill: Node, *, padding_config: Padding, **_: Any) -> Node:
    sides, gaps = [each[:2] for each in padding_config], [each[2] for each in padding_config]
    if fill.operator == "Constant":
        return _padded(x, fill.attributes["value"].item(), sides, gaps)
    inside = _padded(nodes.expand(constant(True, bool), x.shape), False, sides, gaps)
    return _where(inside, _padded(x, 0, sides, gaps), fill)


def _dot(a: Node, b: Node, *, dimension_numbers: Any, **_: Any) -> Node:
    (a_summed, b_summed), (a_batch, b_batch) = dimension_numbers
    dtype = a.dtype if a.dtype == b.dtype else np.dtype("float32")
    a_free = [axis for axis in range(a.rank) if axis not in (*a_summed, *a_batch)]
    b_free = [axis for axis in range(b.rank) if axis not in (*b_summed, *b_batch)]

    def matrices(x: Node, batch: Axes, rows: Axes, columns: Axes) -> Node:
        groups = (batch, rows, columns) if batch else (rows, columns)
        sizes = [math.prod(x.shape[axis] for axis in group) for group in groups]
        return cast(reshape(transpose(x, [*batch, *rows, *columns]), sizes), dtype)

    product = nodes.matmul(matrices(a, a_batch, a_free, a_summed), matrices(b, b_batch, b_summed, b_free))
    return reshape(product, [*(a.shape[axis] for axis in (*a_batch, *a_free)), *(b.shape[axis] for axis in b_free)])


def _conv(
    x: Node,
    kernel: Node,
    *,
    window_strides: Axes,
    padding: Padding,
    lhs_dilation: Axes,
    rhs_dilation: Axes,
    dimension_numbers: lax.ConvDimensionNumbers,
    feature_group_count: int,
    **_: Any,
) -> Node:
    x, kernel = transpose(x, dimension_numbers.lhs_spec), transpose(kernel, dimension_numbers.rhs_spec)
    margins = [max(min(sides), 0) for sides in padding]
    further = [(low - margin, high - margin) for (low, high), margin in zip(padding, margins, strict=True)]
    x = _padded(x, 0, [(0, 0), (0, 0), *further], [0, 0, *(step - 1 for step in lhs_dilation)])
    y = nodes.convolve(
        x, kernel, strides=window_strides, margins=margins, dilations=rhs_dilation, groups=int(feature_group_count)
    )
    return transpose(y, np.argsort(dimension_numbers.out_spec))


def _pool(
    operator: str,
    neutral: float,
    x: Node,
    *,
    window_dimensions: Axes,
    window_strides: Axes,
    padding: Padding,
    base_dilation: Axes,
    window_dilation: Axes,
    **_: Any,
) -> Node:
    x = _padded(x, neutral, padding, [step - 1 for step in base_dilation])
    for axis, (size, stride, step) in enumerate(zip(window_dimensions, window_strides, window_dilation, strict=True)):
        room = x.shape[axis] - (size - 1) * step
        taps = (cut(x, axis, tap * step, tap * step + room, stride) for tap in range(size))
        x = functools.reduce(functools.partial(apply, operator), taps)
    return x


def _gather(
    x: Node,
    indices: Node,
    *,
    dimension_numbers: lax.GatherDimensionNumbers,
    slice_sizes: Axes,
    mode: lax.GatherScatterMode,
    fill_value: Any,
    **_: Any,
) -> Node:
    """As rows of a table. They come with the axes of `indices`, then the partial windows, then the whole axes."""
    numbers, outer = dimension_numbers, indices.shape[:-1]
    paired = dict(zip(numbers.operand_batching_dims, numbers.start_indices_batching_dims, strict=True))
    windows = [axis for axis in range(x.rank) if axis not in (*numbers.collapsed_slice_dims, *paired)]
    whole = [axis for axis in windows if axis not in numbers.start_index_map and slice_sizes[axis] == x.shape[axis]]
    partial = [axis for axis in windows if axis not in whole]
    # With the batch first, the row's number does not depend on its size.
    indexed = sorted(set(range(x.rank)) - set(whole), key=lambda axis: -nodes.batches_in(x.shape[axis]))
    starts = dict(zip(numbers.start_index_map, _unstack(indices, axis=len(outer)), strict=True))
    clamped = {axis: _clamp(0, start, x.shape[axis] - slice_sizes[axis]) for axis, start in starts.items()}
    rank, row = len(outer) + len(partial), constant(0, np.int64)
    for place, axis in enumerate(indexed):
        row = apply("Mul", row, x.shape[axis]) if place else row
        if axis in paired:
            row = apply("Add", row, counting(x.shape[axis], paired[axis], rank))
        if axis in starts:
            row = apply("Add", row, reshape(clamped[axis], (*outer, *[1] * len(partial))))
        if axis in partial:
            row = apply("Add", row, counting(slice_sizes[axis], len(outer) + partial.index(axis), rank))
    rows = math.prod(x.shape[axis] for axis in indexed)
    table = reshape(transpose(x, indexed + whole), (rows, *(x.shape[axis] for axis in whole)))
    found = take(table, nodes.expand(row, (*outer, *(slice_sizes[axis] for axis in partial))), 0)
    if mode == lax.GatherScatterMode.FILL_OR_DROP:
        for axis, start in starts.items():
            inside = reshape(apply("Equal", start, clamped[axis]), (*outer, *[1] * len(windows)))
            found = _where(inside, found, constant(fill_value, x.dtype))
    places = dict(zip(windows, numbers.offset_dims, strict=True))
    others = [axis for axis in range(found.rank) if axis not in numbers.offset_dims]
    return transpose(found, np.argsort(others + [places[axis] for axis in partial + whole]))


def _where(condition: Node, chosen: Node, other: Node) -> Node:
    if chosen.dtype == bool:  # onnxruntime cannot select these
        return apply("Or", apply("And", condition, chosen), apply("And", apply("Not", condition), other))
    return apply("Where", condition, chosen, other)


def _select(which: Node, chosen: Node, *others: Node) -> Node:
    for number, case in enumerate(others, 1):
        chosen = _where(which if which.dtype == bool else apply("Equal", which, number), case, chosen)
    return chosen


def _sort(*operands: Node, dimension: int, num_keys: int, **_: Any) -> Sequence[Node]:
    for key in reversed(range(num_keys)):
        order = nodes.ascending_order(operands[key], dimension)
        operands = tuple(nodes.take_along(x, order, dimension) for x in operands)
    return operands


def _top(x: Node, *, k: int, axis: int, **_: Any) -> list[Node]:
    order = cut(nodes.ascending_order(apply("Neg", x), axis), axis, 0, k)
    return [nodes.take_along(x, order, axis), order]


def _cumulative_sum(x: Node, *, axis: int, reverse: bool, **_: Any) -> Node:
    flip = functools.partial(_reverse, dimensions=[axis] if reverse else [])
    return flip(nodes.cumulative_sum(flip(x), axis))


def _round(x: Node, *, rounding_method: lax.RoundingMethod, **_: Any) -> Node:
    if rounding_method == lax.RoundingMethod.TO_NEAREST_EVEN:
        return apply("Round", x)
    return apply("Mul", apply("Sign", x), apply("Floor", apply("Add", apply("Abs", x), 0.5)))


def _logical(operator: str, *operands: Node) -> Node:
    if operands[0].dtype != bool:
        raise NotImplementedError
    return apply(operator, *operands)


def _maximum(a: Node, b: Node) -> Node:
    zero = b.operator == "Constant" and b.shape == () and b.attributes["value"] == 0
    return apply("Relu", a) if zero and a.dtype == np.float32 else apply("Max", a, b)


def _remainder(a: Node, b: Node) -> Node:
    """With the sign of `a`."""
    return apply("Sub", a, apply("Mul", cast(cast(apply("Div", a, b), np.int64), a.dtype), b))


_OPERATORS = {
    **{name.lower(): name for name in ("Abs", "Add", "Atan", "Ceil", "Cos", "Div", "Erf", "Exp", "Floor", "Log")},
    **{name.lower(): name for name in ("Min", "Mul", "Neg", "Pow", "Sign", "Sin", "Sqrt", "Sub", "Tanh")},
    **{"eq": "Equal", "ge": "GreaterOrEqual", "gt": "Greater", "le": "LessOrEqual", "lt": "Less"},
    "logistic": "Sigmoid",
}
_ELEMENTWISE: dict[str, Callable[..., Any]] = {
    **{name: functools.partial(apply, operator) for name, operator in _OPERATORS.items()},
    **{name.lower(): functools.partial(_logical, name) for name in ("And", "Not", "Or", "Xor")},
    "clamp": _clamp,
    "erfc": lambda x: apply("Sub", 1, apply("Erf", x)),
    "expm1": lambda x: apply("Sub", apply("Exp", x), 1),
    "is_finite": lambda x: apply("Less", apply("Abs", x), math.inf),
    "log1p": lambda x: apply("Log", apply("Add", x, 1)),
    "max": _maximum,
    "ne": lambda a, b: apply("Not", apply("Equal", a, b)),
    "rem": _remainder,
    "rsqrt": lambda x: apply("Div", 1, apply("Sqrt", x)),
    "select_n": _select,
    "square": lambda x: apply("Mul", x, x),
    # Every result is cast to its type anyway. And what our training freezes is no concern of an exported graph, whose
    # gradients are those of its outputs.
    **dict.fromkeys(("convert_element_type", "copy", "name", "optimization_barrier", "stop_gradient"), lambda *x: x),
}
_REDUCTIONS = {
    **{"reduce_sum": "ReduceSum", "reduce_max": "ReduceMax", "reduce_min": "ReduceMin"},
    **{"reduce_or": "ReduceMax", "reduce_and": "ReduceMin", "argmax": "ArgMax", "argmin": "ArgMin"},
}


def _elementwise(function: Callable[..., Any]) -> Rule:
    return lambda *operands, **_: function(*operands)


def _reduction(operator: str) -> Rule:
    return lambda x, *, axes, **_: nodes.reduce(operator, x, axes)


RULES: dict[str, Rule] = {
    **{name: _elementwise(function) for name, function in _ELEMENTWISE.items()},
    **{name: _reduction(operator) for name, operator in _REDUCTIONS.items()},
    "broadcast_in_dim": _broadcast,
    "concatenate": lambda *parts, dimension, **_: nodes.concatenate(parts, dimension),
    "conv_general_dilated": _conv,
    "cumsum": _cumulative_sum,
    "dot_general": _dot,
    "dynamic_slice": _dynamic_slice,
    "gather": _gather,
    "integer_pow": lambda x, *, y, **_: apply("Pow", x, y),
    "iota": lambda *, shape, dimension, **_: nodes.expand(counting(shape[dimension], dimension, len(shape)), shape),
    "pad": _pad,
    "reduce_window_max": functools.partial(_pool, "Max", -math.inf),
    "reduce_window_min": functools.partial(_pool, "Min", math.inf),
    "reduce_window_sum": functools.partial(_pool, "Add", 0),
    "reshape": lambda x, *, new_sizes, dimensions, **_: reshape(transpose(x, dimensions or range(x.rank)), new_sizes),
    "rev": _reverse,
    "round": _round,
    "slice": _slice,
    "sort": _sort,
    "split": _split,
    "squeeze": _squeeze,
    "stack": lambda *parts, axis, **_: nodes.concatenate([_with_axis(part, axis) for part in parts], axis),
    "tile": _tile,
    "top_k": _top,
    "transpose": lambda x, *, permutation, **_: transpose(x, permutation),
    "unstack": _unstack,
}
"""A rule raises `NotImplementedError` for a case that it cannot express."""
