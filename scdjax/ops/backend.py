"""Which form of each op is traced.

The choice is made in Python, not with `lax.platform_dependent`, which an exported graph cannot hold.
"""

import contextlib
import contextvars
from collections.abc import Iterator

import jax

_target: contextvars.ContextVar[str | None] = contextvars.ContextVar("target", default=None)


def target() -> str:
    return _target.get() or jax.default_backend()


def for_accelerator() -> bool:
    """There, ops take JAX's standard form: ours were measured on a CPU only."""
    return target() not in ("cpu", "export")


@contextlib.contextmanager
def tracing_for(name: str) -> Iterator[None]:
    """Traces for `cpu`, `gpu`, `tpu` or `export` in place of this machine. Functions traced before keep their form."""
    token = _target.set(name)
    try:
        yield
    finally:
        _target.reset(token)
