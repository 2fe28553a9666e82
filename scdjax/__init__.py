"""Scene change detection in JAX. Importing this package does not import JAX. docs/api.md lists its names."""

import importlib
from typing import TYPE_CHECKING, Any

from scdjax import config
from scdjax.api import evaluate, load, series, train
from scdjax.config import register_config
from scdjax.errors import UserError
from scdjax.runtime import configure_process

if TYPE_CHECKING:
    from scdjax.data.layouts import Files, register_layout
    from scdjax.geometry.warp import Warp
    from scdjax.images.frame import Frame
    from scdjax.images.masks import IGNORE
    from scdjax.inference.detector import Detector
    from scdjax.inference.objects import ChangedObject
    from scdjax.inference.result import Result
    from scdjax.inference.series.events import Event
    from scdjax.inference.series.run import Series
    from scdjax.losses.supervised import change_loss
    from scdjax.models.base import ChangeModel, Normalization
    from scdjax.models.encoder import Encoder, EncoderSpec, build_encoder, register_encoder
    from scdjax.models.prediction import Blend, Map, Prediction
    from scdjax.models.registry import register_network
    from scdjax.tasks.base import Task
    from scdjax.tasks.registry import register_task

# These are imported when they are first asked for, since JAX alone takes a second.
_MODULES = {
    "data.layouts": ("Files", "register_layout"),
    "geometry.warp": ("Warp",),
    "images.frame": ("Frame",),
    "images.masks": ("IGNORE",),
    "inference.detector": ("Detector",),
    "inference.objects": ("ChangedObject",),
    "inference.result": ("Result",),
    "inference.series.events": ("Event",),
    "inference.series.run": ("Series",),
    "losses.supervised": ("change_loss",),
    "models.base": ("ChangeModel", "Normalization"),
    "models.encoder": ("Encoder", "EncoderSpec", "build_encoder", "register_encoder"),
    "models.prediction": ("Blend", "Map", "Prediction"),
    "models.registry": ("register_network",),
    "tasks.base": ("Task",),
    "tasks.registry": ("register_task",),
}

__all__ = [
    "IGNORE", "Blend", "ChangeModel", "ChangedObject", "Detector", "Encoder", "EncoderSpec", "Event", "Files", "Frame",
    "Map", "Normalization", "Prediction", "Result", "Series", "Task", "UserError", "Warp", "build_encoder",
    "change_loss", "config", "configure_process", "evaluate", "load", "register_config", "register_encoder",
    "register_layout", "register_network", "register_task", "series", "train",
]  # fmt: skip


def __getattr__(name: str) -> Any:
    for module, names in _MODULES.items():
        if name in names:
            return getattr(importlib.import_module(f"scdjax.{module}"), name)
    raise AttributeError(f"module 'scdjax' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
