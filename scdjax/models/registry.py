"""Networks by name. An architecture is a name and its constructor's arguments, which a model file can hold."""

from collections.abc import Callable, Mapping
from typing import Any

from scdjax.errors import UserError
from scdjax.models.dinov2 import DinoV2
from scdjax.models.layers import Rng
from scdjax.models.projector import ProjectedEncoder
from scdjax.models.resnet import ResNet
from scdjax.models.tanet import TANet

Architecture = Mapping[str, Any]

_NETWORKS: dict[str, Callable[..., Any]] = {
    "resnet": ResNet,
    "dinov2": DinoV2,
    "projected_encoder": ProjectedEncoder,
    "tanet": TANet,
}


def build(architecture: Architecture, rng: Rng = None) -> Any:
    options = dict(architecture)
    if (network := options.pop("network")) not in _NETWORKS:
        raise UserError(f"This release of scdjax has no network {network!r}. Upgrade it.")
    return _NETWORKS[network](**options, rng=rng)
