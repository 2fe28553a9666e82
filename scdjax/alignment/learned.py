"""A trained warping network as the dense stage of an aligner."""

import numpy as np
from jax import Array

from scdjax.alignment.aligner import Refinement
from scdjax.alignment.working_pair import WorkingPair
from scdjax.errors import UserError
from scdjax.features.compiled import Compiled
from scdjax.files import PathLike
from scdjax.geometry.warp import Warp
from scdjax.images.resizing import resize_image
from scdjax.models.warp_net import WarpNet
from scdjax.ops.warp import grid_to_flow
from scdjax.weights.pretrained import source_model


def _flow(network: WarpNet, before: Array, after: Array) -> Array:
    return grid_to_flow(network(network.features(after), network.features(before))[0])


def learned_flow(path: PathLike) -> Refinement:
    """From a `warp` run or a DGC-Net checkpoint. Its flow is followed everywhere, unverified."""
    network = (model := source_model(str(path))).network
    if not isinstance(network, WarpNet):
        raise UserError(f"{path} holds no warping network, so it cannot align. Name a `warp` run.")
    flow = Compiled(network, "float32").function(_flow)

    def refine(pair: WorkingPair, warp: Warp) -> Warp:
        shape = (network.size, network.size) if network.size else model.sizing.shape(*warp.shape)
        images = (resize_image(image, shape)[None] for image in (pair.before.pixels, warp.apply(pair.after.pixels)))
        return warp.refined(np.asarray(flow(*images)[0]))

    return refine
