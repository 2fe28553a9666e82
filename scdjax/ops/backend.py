"""Which form of each op is traced.

The choice is made in Python, not with `lax.platform_dependent`, which an exported graph cannot hold.
"""

import contextlib
import contextvars
import os
from collections.abc import Iterator

import jax

_target: contextvars.ContextVar[str | None] = contextvars.ContextVar("target", default=None)


def target() -> str:
    return _target.get() or jax.default_backend()


def for_accelerator() -> bool:
    """There, ops take JAX's standard form: ours were measured on a CPU only."""
    return target() not in ("cpu", "export")


def compiler_options() -> dict[str, int | str]:
    """On a CPU, LLVM's higher levels take a fifth longer to compile and run no faster. `XLA_FLAGS` may ask for them."""
    level = "xla_backend_optimization_level"
    return {level: 1} if jax.default_backend() == "cpu" and level not in os.environ.get("XLA_FLAGS", "") else {}


@contextlib.contextmanager
def tracing_for(name: str) -> Iterator[None]:
    """Traces for `cpu`, `gpu`, `tpu` or `export` in place of this machine. Functions traced before keep their form."""
    token = _target.set(name)
    try:
        yield
    finally:
        _target.reset(token)
