"""A module's weights as a flat dictionary of arrays, by dotted path."""

import hashlib
from collections.abc import Mapping

import numpy as np
from flax import nnx

from scdjax.errors import UserError, listing

Tensors = dict[str, np.ndarray]


def variables(module: nnx.Module) -> dict[str, nnx.Variable]:
    found = ((path, node) for path, node in nnx.iter_graph(module) if isinstance(node, nnx.Variable))
    return {".".join(map(str, path)): node for path, node in found if not isinstance(node, nnx.RngState)}


def tensors(module: nnx.Module) -> Tensors:
    return {name: np.asarray(variable.get_value()) for name, variable in variables(module).items()}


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
    """Sets every weight of the module, or none."""
    targets = variables(module)
    check_fit({name: variable.shape for name, variable in targets.items()}, given, source)
    for name, variable in targets.items():
        variable.set_value(np.asarray(given[name], np.float32))
