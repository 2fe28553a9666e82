"""From a JAX function to a `Graph` of nodes, with a free batch size."""

import contextlib
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any, NamedTuple

import jax
import numpy as np
from jax import Array
from jax.extend import core

from scdjax.errors import UserError
from scdjax.inference.graph.nodes import BATCH, Node, cast, constant, in_order, working_type
from scdjax.inference.graph.primitives import RULES
from scdjax.weights.state import Tensors

# Each of these primitives calls a jaxpr, which is in this parameter, with its own operands.
_CALLS = {
    **dict.fromkeys(("jit", "remat2", "checkpoint"), "jaxpr"),
    **dict.fromkeys(("closed_call", "custom_jvp_call", "custom_vjp_call"), "call_jaxpr"),
}


class Graph(NamedTuple):
    inputs: dict[str, Node]
    nodes: list[Node]
    """All that the outputs depend on, each after its inputs."""
    outputs: dict[str, Node]


class _Translator:
    def __init__(self) -> None:
        self._constants: dict[tuple[Any, ...], Node] = {}

    def _constant(self, value: Any, like: Any) -> Node:
        """Equal ones, such as the matrix of a blur that is used again and again, are one node."""
        array = np.asarray(value, like.dtype)
        key = array.dtype, array.shape, array.tobytes()
        return self._constants.setdefault(key, constant(array, working_type(array.dtype)))

    def call(self, jaxpr: core.Jaxpr | core.ClosedJaxpr, operands: Sequence[Node]) -> list[Node]:
        body, constants = (jaxpr.jaxpr, jaxpr.consts) if isinstance(jaxpr, core.ClosedJaxpr) else (jaxpr, [])
        values = {var: self._constant(x, var.aval) for var, x in zip(body.constvars, constants, strict=True)}
        values |= zip(body.invars, operands, strict=True)

        def read(atom: Any) -> Node:
            return self._constant(atom.val, atom.aval) if isinstance(atom, core.Literal) else values[atom]

        for equation in body.eqns:
            values |= zip(equation.outvars, self._results(equation, list(map(read, equation.invars))), strict=True)
        return list(map(read, body.outvars))

    def _results(self, equation: Any, operands: list[Node]) -> list[Node]:
        name, types = equation.primitive.name, [var.aval for var in equation.outvars]
        if name in _CALLS:
            return self.call(equation.params[_CALLS[name]], operands)
        if name in RULES:
            with contextlib.suppress(NotImplementedError):
                found = RULES[name](*operands, **equation.params)
                results = [found] if isinstance(found, Node) else found
                return [cast(x, working_type(each.dtype)) for x, each in zip(results, types, strict=True)]
        # This is a fault only if an output depends on it.
        return [Node("Unknown", operands, each.shape, working_type(each.dtype), {"name": name}) for each in types]


def translate(
    function: Callable[..., Mapping[str, Array]],
    weights: Tensors,
    trainable: Collection[str],
    examples: Mapping[str, jax.ShapeDtypeStruct],
) -> Graph:
    """`function(weights, *examples)` takes one example of each input, and gives arrays by name.

    The graph takes batches. They come from `vmap`, so that the function need not cope with a symbolic size.
    """
    names: list[str] = []

    def listed(arrays: list[Array], *example: Array) -> list[Array]:
        found = function(dict(zip(weights, arrays, strict=True)), *example)
        names.extend(found)
        return list(found.values())

    batches = [jax.ShapeDtypeStruct((BATCH, *each.shape), each.dtype) for each in examples.values()]
    jaxpr = jax.make_jaxpr(jax.vmap(listed, (None, *[0] * len(batches))))(list(weights.values()), *batches)
    inputs = {name: Node("Input", (), each.shape, each.dtype) for name, each in zip(examples, batches, strict=True)}
    held = []
    for name, array in weights.items():
        value = array.astype(working_type(array.dtype), copy=False)
        attributes = {"name": name, "value": value, "trainable": name in trainable}
        held.append(Node("Weight", (), value.shape, value.dtype, attributes))
    results = _Translator().call(jaxpr, [*held, *(cast(x, working_type(x.dtype)) for x in inputs.values())])
    nodes = in_order(results)
    if unknown := sorted({node.attributes["name"] for node in nodes if node.operator == "Unknown"}):
        raise UserError(
            f"This network uses JAX's {', '.join(unknown)}, which cannot be exported. Write that step otherwise: "
            "docs/export.md lists what can."
        )
    return Graph(inputs, nodes, dict(zip(names, results, strict=True)))
