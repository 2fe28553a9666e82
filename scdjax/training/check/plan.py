"""What is run: every task and every kind of detector, at a size that compiles quickly."""

from collections.abc import Mapping
from typing import NamedTuple

SIZE = 64
_WARP_SIZE = 32  # VGG has no tiny form, and at this size costs no more than the others
_RESNET = {"model.encoder": "tiny_resnet"}
_FROZEN = _RESNET | {"model.width": 16, "data.align": False}
_WARP = {"model.width": 0.125, "data.size": _WARP_SIZE}
TASKS: dict[str, Mapping[str, object]] = {
    "dsp": _RESNET,
    "finetune": _RESNET | {"model.scope": 3, "model.refinement": False, "loss.dice": 1, "augment.flip": True},
    "fewshot": _FROZEN,
    "label_free": _FROZEN,
    "general": _RESNET | {"model.widths": (4, 8, 16)},
    "warp": _WARP,
    "segment": _RESNET,
    "sacd": _WARP | _RESNET | {"data.align": False},
}
"""Each config's overrides. `worker` defines the tiny encoders."""
DETECTORS: dict[str, Mapping[str, object]] = {
    "detect-default": {"network": "general", "encoder": "tiny_dinov2+tiny_resnet"},
    "detect-fewshot": {"network": "comparison", "encoder": "tiny_convnext", "width": 16},
    "detect-change-vectors": {"network": "change_vectors", "encoder": "tiny_resnet", "midpoint": 0.05},
    "detect-tanet": {"network": "tanet", "encoder": "tiny_resnet"},
    "detect-sacd": {"network": "sacd", "warp": {"size": _WARP_SIZE, "width": 0.125}},
}
"""Each one's architecture."""


class Mode(NamedTuple):
    parallel: str
    precision: str
