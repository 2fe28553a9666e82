"""Networks by name. An architecture is a name and its constructor's arguments, which a model file can hold."""

import dataclasses
import inspect
import json
from collections.abc import Callable, Mapping
from typing import Any

from flax import nnx

from scdjax.errors import UserError
from scdjax.models.layers import Rng
from scdjax.plugins import Registry

Architecture = Mapping[str, Any]
"""`network`, a registered name, and the arguments of that network's constructor."""

NETWORKS: Registry[Callable[..., nnx.Module]] = Registry("network", "scdjax.models.built_in")
_RANDOMNESS = ("rng", "rngs")


def register_network[Given](name: str) -> Callable[[Given], Given]:
    """Decorates an `nnx.Module` class, so that tasks can build it and model files can name it.

    Its constructor takes `rngs` (an `nnx.Rngs`), and arguments that JSON can hold or that are dataclasses of such. A
    model file stores them all, defaults included, so every constant that the output depends on belongs among them.

    Args:
        name: The value of `network` in an architecture.

    Example:
        >>> @scdjax.register_network("pixel_difference")
        ... class PixelDifference(scdjax.ChangeModel):
        ...     def __init__(self, gain: float = 4.0):
        ...         self.gain = gain
        ...     def predict(self, before, after, dtype):
        ...         return scdjax.Prediction(jax.nn.tanh(self.gain * abs(before / 255 - after / 255).mean(-1)))
    """
    return NETWORKS.register(name)


def _parameters(builder: Callable[..., Any]) -> Mapping[str, inspect.Parameter]:
    # The signature of a module's class is that of its metaclass's call.
    if isinstance(builder, type):
        return dict(list(inspect.signature(builder.__init__).parameters.items())[1:])  # type: ignore[misc]
    return inspect.signature(builder).parameters


def _like(default: Any, value: Any) -> Any:
    """A value from JSON, as the dataclass or tuple that its parameter's default is."""
    if dataclasses.is_dataclass(default) and isinstance(value, Mapping):
        fields = {key: _like(getattr(default, key), each) for key, each in value.items()}
        return dataclasses.replace(default, **fields)  # type: ignore[type-var]
    return tuple(value) if isinstance(default, tuple) and isinstance(value, list) else value


def construct(builder: Callable[..., Any], options: Mapping[str, Any], rng: Rng, **offered: object) -> Any:
    """Calls `builder` with `options`, and with whichever of `rng`, `rngs` and `offered` it has a parameter for."""
    parameters = _parameters(builder)
    arguments = {key: value for key, value in {"rng": rng, **offered}.items() if key in parameters}
    if "rngs" in parameters:
        arguments["rngs"] = nnx.Rngs(0 if rng is None else int(rng.integers(2**31)))
    for key, value in options.items():
        arguments[key] = _like(parameters[key].default, value) if key in parameters else value
    return builder(**arguments)


def complete(architecture: Architecture) -> dict[str, Any]:
    """The architecture with every default of its constructor spelled out, as a model file stores it."""
    name = architecture["network"]
    parameters = _parameters(NETWORKS[name]).values()
    named = [each for each in parameters if each.kind not in (each.VAR_POSITIONAL, each.VAR_KEYWORD)]
    takes_any = any(each.kind is each.VAR_KEYWORD for each in parameters)
    if not takes_any and (stray := architecture.keys() - {"network", *(each.name for each in named)}):
        raise UserError(f"The network {name!r} takes no argument {', '.join(sorted(stray))}.")
    values = {each.name: each.default for each in named if each.name not in _RANDOMNESS} | dict(architecture)
    if absent := [key for key, value in values.items() if value is inspect.Parameter.empty]:
        raise UserError(f"The network {name!r} needs a value for {', '.join(absent)}.")
    try:
        return json.loads(json.dumps({"network": name, **values}, default=dataclasses.asdict))
    except TypeError:
        raise UserError(
            f"A model file cannot hold the arguments of the network {name!r}: {values}. Give it numbers, text, lists, "
            "dictionaries and dataclasses alone, as defaults too."
        ) from None


def arguments_of(architecture: Architecture) -> dict[str, Any]:
    return {key: value for key, value in architecture.items() if key != "network"}


def build(architecture: Architecture, rng: Rng = None) -> Any:
    """Without `rng`, the weights are placeholders for those about to be loaded."""
    return construct(NETWORKS[architecture["network"]], arguments_of(architecture), rng)
