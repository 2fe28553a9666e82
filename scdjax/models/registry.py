"""Networks by name. An architecture is a name and its constructor's arguments, which a model file can hold."""

from collections.abc import Callable, Mapping
from typing import Any

from scdjax.errors import UserError
from scdjax.models.change_vectors import ChangeVectors
from scdjax.models.comparison import ComparisonNet
from scdjax.models.dinov2 import DinoV2
from scdjax.models.layers import Rng
from scdjax.models.projector import ProjectedEncoder
from scdjax.models.pspnet import PSPNet
from scdjax.models.resnet import ResNet
from scdjax.models.sacd import SACDNet
from scdjax.models.tanet import TANet
from scdjax.models.vgg import VGG
from scdjax.models.warp_net import WarpNet

Architecture = Mapping[str, Any]

_NETWORKS: dict[str, Callable[..., Any]] = {
    "resnet": ResNet,
    "dinov2": DinoV2,
    "projected_encoder": ProjectedEncoder,
    "vgg": VGG,
    "warp_net": WarpNet,
    "pspnet": PSPNet,
    "sacd": SACDNet,
    "tanet": TANet,
    "change_vectors": ChangeVectors,
    "comparison": ComparisonNet,
}


def build(architecture: Architecture, rng: Rng = None) -> Any:
    options = dict(architecture)
    if (network := options.pop("network")) not in _NETWORKS:
        raise UserError(f"This release of scdjax has no network {network!r}. Upgrade it.")
    return _NETWORKS[network](**options, rng=rng)
