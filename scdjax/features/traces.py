"""Traced programs, kept on disk beside JAX's compiled ones.

JAX finds a compiled program by its traced text, so each process would trace and lower the network again, which takes
longer than running it. Here a trace is found by all that it was made from.
"""

import contextlib
import functools
import hashlib
import json
from pathlib import Path
from typing import Any

import flax
import jax
from flax import nnx
from jax import export

from scdjax import runtime
from scdjax.files import write_atomically
from scdjax.models.prediction import Blend, Map, Prediction
from scdjax.ops import backend

_PACKAGE = Path(__file__).parents[1]
_DIGEST_BYTES = 32

export.register_pytree_node_serialization(
    Prediction,
    serialized_name="scdjax.Prediction",
    serialize_auxdata=lambda names: json.dumps(names).encode(),
    deserialize_auxdata=lambda text: tuple(json.loads(text)),
)
export.register_pytree_node_serialization(
    Map,
    serialized_name="scdjax.Map",
    serialize_auxdata=lambda static: static[0].value.encode(),
    deserialize_auxdata=lambda text: (Blend(text.decode()),),
    from_children=lambda static, children: Map(*children, *static),
)


@functools.cache
def code_digest() -> str:
    sources = b"".join(path.read_bytes() for path in sorted(_PACKAGE.rglob("*.py")))
    return f"{hashlib.sha256(sources).hexdigest()} {jax.__version__} {flax.__version__}"


def structure_of(network: nnx.Module) -> str | None:
    """All of a network but its weights' values, as text. None if it runs code from elsewhere, which may be edited."""
    parts = [
        (path, type(node), {key: value for key, value in vars(node).items() if _is_setting(key, value)})
        for path, node in nnx.iter_modules(network)
    ]
    is_ours = all(kind.__module__.startswith(("scdjax.", "flax.")) for _, kind, _ in parts)
    return text if is_ours and " at 0x" not in (text := repr(parts)) else None


def _is_setting(key: str, value: object) -> bool:
    return not isinstance(value, nnx.Module | nnx.Variable) and not key.startswith("_pytree__")


def kept(jitted: Any, identity: str, *arguments: Any, **jit_options: Any) -> Any:
    """`jitted` for arguments of these shapes, traced only if no process has done so for this `identity`.

    `jit_options` are those that it was made with. Nothing is kept unless `configure_process` has turned on the
    cache, nor for several devices.
    """
    is_cached = jax.config.jax_compilation_cache_dir == str(runtime.cache_dir() / "compiled")  # type: ignore[attr-defined]
    if not is_cached or jax.device_count() > 1:
        return jitted
    shapes = jax.tree.map(lambda x: (x.shape, str(x.dtype)), arguments)
    key = f"{code_digest()} {backend.target()} {jax.devices()[0].device_kind} {jax.config.values} {identity} {shapes}"
    path = runtime.cache_dir() / "traced" / hashlib.sha256(key.encode()).hexdigest()
    stored = path.read_bytes() if path.exists() else b""
    checksum, content = stored[:_DIGEST_BYTES], stored[_DIGEST_BYTES:]
    if checksum != hashlib.sha256(content).digest():
        content = bytes(export.export(jitted)(*arguments).serialize())
        with contextlib.suppress(OSError):  # a cache that cannot be written only costs time
            write_atomically(path, hashlib.sha256(content).digest() + content)
    return jax.jit(export.deserialize(bytearray(content)).call, **jit_options)
