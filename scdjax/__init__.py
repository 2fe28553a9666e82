"""Scene change detection in JAX. Importing this package does not import JAX."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING

from scdjax import runtime
from scdjax.errors import UserError

if TYPE_CHECKING:
    from scdjax.inference.detector import Detector

__all__ = ["UserError", "load"]


def load(model: str | os.PathLike[str] | None = None, *, align: bool = True, scale: float | None = None) -> Detector:
    """A detector from a run folder or a model file; with no argument, the one that needs no training.

    `align=False` compares photos as they lie. `scale` fixes the factor by which they are resized for the network.
    """
    runtime.configure()
    from scdjax.inference.detector import load_detector

    return load_detector(model, align=align, scale=scale)
