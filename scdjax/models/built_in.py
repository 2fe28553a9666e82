"""Importing this module registers the package's own networks."""

from scdjax.models import (
    adapted,
    change_vectors,
    comparison,
    encoder,
    general,
    projector,
    pspnet,
    sacd,
    tanet,
    warp_net,
)

__all__ = [
    "adapted",
    "change_vectors",
    "comparison",
    "encoder",
    "general",
    "projector",
    "pspnet",
    "sacd",
    "tanet",
    "warp_net",
]
