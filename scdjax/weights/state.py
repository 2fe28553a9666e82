"""A module's weights as a flat dictionary of arrays, by dotted path."""

import hashlib
from collections.abc import Mapping

import jax
import numpy as np
from flax import nnx, traverse_util

from scdjax.errors import UserError, listing

Tensors = dict[str, np.ndarray]


def variables(module: nnx.Module) -> dict[str, nnx.Variable]:
    found = ((path, node) for path, node in nnx.iter_graph(module) if isinstance(node, nnx.Variable))
    return {".".join(map(str, path)): node for path, node in found if not isinstance(node, nnx.RngState)}


def _bare_arrays(module: nnx.Module) -> dict[str, tuple[tuple, np.ndarray]]:
    """Arrays that are in no `Variable`, with their paths. One that was drawn at random cannot be made again."""
    return {
        ".".join(map(str, path)): (path, np.asarray(node))
        for path, node in nnx.to_flat_state(nnx.state(module))
        if isinstance(node, jax.Array | np.ndarray) and not jax.dtypes.issubdtype(node.dtype, jax.dtypes.prng_key)
    }


def tensors(module: nnx.Module) -> Tensors:
    bare = {name: value for name, (_, value) in _bare_arrays(module).items()}
    return {name: np.asarray(variable.get_value()) for name, variable in variables(module).items()} | bare


def weights_digest(module: nnx.Module) -> str:
    content = hashlib.sha256()
    for _, value in sorted(tensors(module).items()):
        content.update(np.ascontiguousarray(value).data)
    return content.hexdigest()[:24]


def check_fit(expected: Mapping[str, tuple[int, ...]], given: Tensors, source: object) -> None:
    """Names each key that is missing, unexpected or of another shape."""
    faults = {
        "Missing keys": [key for key in expected if key not in given],
        "Unexpected keys": [key for key in given if key not in expected],
        "Other shapes": [
            f"{key} is {given[key].shape}, not {shape}"
            for key, shape in expected.items()
            if key in given and given[key].shape != shape
        ],
    }
    if found := "".join(f"\n{kind}:{listing(keys, 5)}" for kind, keys in faults.items() if keys):
        raise UserError(f"The weights in {source} do not fit the network.{found}")


def assign(module: nnx.Module, given: Tensors, source: object) -> None:
    """Sets every weight of the module, or none. A bare array that is not given stays, as PyTorch's files lack those."""
    targets, bare = variables(module), {name: entry for name, entry in _bare_arrays(module).items() if name in given}
    shapes = {name: value.shape for name, (_, value) in bare.items()}
    check_fit({name: variable.shape for name, variable in targets.items()} | shapes, given, source)
    for name, variable in targets.items():
        is_float = jax.dtypes.issubdtype(variable.dtype, np.floating)
        variable.set_value(np.asarray(given[name], np.float32 if is_float else variable.dtype))
    if bare:
        values = {path: np.asarray(given[name], old.dtype) for name, (path, old) in bare.items()}
        nnx.update(module, traverse_util.unflatten_dict(values))
