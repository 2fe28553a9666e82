"""Which form of each op is traced.

The choice is made in Python, not with `lax.platform_dependent`, which an exported graph cannot hold.
"""

import contextlib
import contextvars
import os
from collections.abc import Iterator

import jax

_target: contextvars.ContextVar[str | None] = contextvars.ContextVar("target", default=None)
_COMPILER_OPTIONS: dict[str, dict[str, int | str]] = {
    # LLVM's higher levels take a fifth longer to compile, and run no faster.
    "cpu": {"xla_backend_optimization_level": 1},
    # This autotuner compiles a step's kernels in several ways each, and a step has over a thousand.
    "gpu": {"xla_gpu_experimental_enable_fusion_autotuner": False},
}


def target() -> str:
    return _target.get() or jax.default_backend()


def for_accelerator() -> bool:
    """There, ops take JAX's standard form: ours were measured on a CPU only."""
    return target() not in ("cpu", "export")


def compiler_options() -> dict[str, int | str]:
    """Those for this machine that `XLA_FLAGS` does not set."""
    options, flags = _COMPILER_OPTIONS.get(jax.default_backend(), {}), os.environ.get("XLA_FLAGS", "")
    return {name: value for name, value in options.items() if name not in flags}


@contextlib.contextmanager
def tracing_for(name: str) -> Iterator[None]:
    """Traces for `cpu`, `gpu`, `tpu` or `export` in place of this machine. Functions traced before keep their form."""
    token = _target.set(name)
    try:
        yield
    finally:
        _target.reset(token)
