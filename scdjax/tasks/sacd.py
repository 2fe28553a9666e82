"""SACD-Net: alignment and change learned together from unlabelled pairs."""

import logging
from typing import Any

import jax
import jax.numpy as jnp
import optax
from flax import nnx
from jax import Array
from ml_collections import ConfigDict

from scdjax.data.patches import Patches
from scdjax.data.training_set import TrainingSet
from scdjax.errors import UserError
from scdjax.features.compiled import Compiled
from scdjax.images.masks import IGNORE
from scdjax.losses import sacd
from scdjax.losses.supervised import weighted_mean
from scdjax.models.base import IMAGENET
from scdjax.models.pspnet import PSPNet
from scdjax.models.sacd import SACDNet
from scdjax.models.vgg import VGG
from scdjax.models.warp_net import WarpNet
from scdjax.ops.resize import average_pool, resize
from scdjax.ops.warp import in_view
from scdjax.tasks.base import Batch, Metrics, Task
from scdjax.tasks.optimizers import make_optimizer
from scdjax.tasks.warp import TRAINED
from scdjax.weights.model_file import Model
from scdjax.weights.pretrained import source_model
from scdjax.weights.state import assign, tensors

log = logging.getLogger(__name__)


def _options(model: Model) -> dict[str, Any]:
    return {key: value for key, value in model.architecture.items() if key not in ("network", "matchability")}


def _other_way(x: Array) -> Array:
    """Rows alternate between a pair's two images; this gives each row its partner."""
    return x.reshape(-1, 2, *x.shape[1:])[:, ::-1].reshape(x.shape)


class Sacd(Task):
    def __init__(self, config: ConfigDict) -> None:
        super().__init__(config)
        if not any(config.loss.levels) or len(config.loss.levels) != 4:
            raise UserError("loss.levels takes a weight for each of four levels, finest first, such as 0,0,0,1.")
        network = self._assemble(config)
        frozen = [] if config.optimizer.segmenter_rate else [nnx.PathContains("segmenter")]
        self.trainable = nnx.All(TRAINED, *map(nnx.Not, frozen))
        describe = Compiled(network).describe if config.data.align else None
        self.pairs = TrainingSet(config.data, config.seed, masks=False, describe=describe)
        self.examples = Patches(self.pairs, rotate=config.data.rotate)

    def _assemble(self, config: ConfigDict) -> SACDNet:
        """`init` may hold VGG-16 alone, a warping network, or an earlier SACD-Net to go on from."""
        start = None if config.init == "random" else source_model(config.init, config.model.encoder)
        segmenter = source_model(config.model.segmenter) if config.model.segmenter else None
        if segmenter and not isinstance(segmenter.network, PSPNet):
            raise UserError(f"model.segmenter names {config.model.segmenter}, which holds no PSPNet.")
        warp = {"size": config.data.size, "width": config.model.width, "residual": True}
        semantic, prefix = segmenter and _options(segmenter), "warp.pyramid."
        if start and isinstance(start.network, SACDNet):
            warp, semantic, prefix = start.architecture["warp"], semantic or start.architecture["segmenter"], ""
        elif start and isinstance(start.network, WarpNet):
            warp, prefix = _options(start), "warp."
        elif start and not isinstance(start.network, VGG):
            raise UserError(f"init names {config.init}, which holds neither VGG-16, a warping network nor a SACD-Net.")
        if warp["size"] != config.data.size:
            raise UserError(f"The warp in {config.init} works at {warp['size']} pixels. Set data.size={warp['size']}.")
        self.warp_rate = config.optimizer.fresh_warp_rate if prefix == "warp.pyramid." else config.optimizer.warp_rate
        semantic = semantic if config.loss.gamma and not config.model.naive else None
        network = self.create("sacd", warp=warp, segmenter=semantic, naive=config.model.naive)
        weights = tensors(network)
        for model, place in ((start, prefix), (segmenter, "segmenter.")):
            given = tensors(model.network) if model else {}
            weights |= {place + name: value for name, value in given.items() if place + name in weights}
        assign(network, weights, config.init)
        if network.segmenter is not None:
            network.segmenter.eval()
        elif not config.model.naive:
            log.info("With no model.segmenter, or loss.gamma=0, this is the paper's variant without the semantic loss.")
        return network

    def optimizer(self, steps: int) -> optax.GradientTransformation:
        settings = self.config.optimizer
        rates = {"warp": self.warp_rate, "masks": settings.learning_rate, "segmenter": settings.segmenter_rate}

        def part(name: str) -> str:
            return "masks" if "matchability" in name else name.split(".")[0].replace("feedback", "warp")

        parts = {name: make_optimizer(settings, steps, rate) for name, rate in rates.items()}
        return optax.partition(parts, lambda params: {name: part(name) for name in params})

    def _distances(self, learner: SACDNet, images: Array, pyramid: list[Array], grids: list[Array]) -> dict[str, Array]:
        """Each weighted consistency term's map, for every image against its partner."""
        weights = self.config.loss
        if self.config.model.naive:
            pixels = sacd.normalized(images)
            return {"image": weights.alpha * sacd.squared_distance(_other_way(pixels), pixels, grids[0])}
        maps = {}
        for level, weight in enumerate(weights.levels):
            if weight:
                features = sacd.normalized(pyramid[level])
                maps[f"feature{level}"] = (
                    weights.alpha * weight * sacd.squared_distance(_other_way(features), features, grids[level])
                )
        if learner.segmenter is not None:
            logits = resize(learner.segmenter(IMAGENET(images, self.dtype)), grids[0].shape[1:3])
            maps["semantic"] = weights.gamma * sacd.semantic_distance(_other_way(logits), logits, grids[0])
        return maps

    def loss(self, learner: SACDNet, batch: Batch, keys: Array) -> tuple[Array, Metrics]:
        weights = self.config.loss
        images = jnp.stack([batch["before"], batch["after"]], 1).reshape(-1, *batch["before"].shape[1:])
        pyramid = learner.warp.features(images, self.dtype)
        grids, logit = learner([_other_way(level) for level in pyramid], pyramid)
        view = in_view(grids[0]).astype(jnp.float32)
        if "mask" in batch:  # no label: it marks what coarse alignment left out of view
            view *= (batch["mask"] != IGNORE).repeat(2, 0)

        def at(level: Array, x: Array) -> Array:
            return average_pool(x[..., None], level.shape[1:3])[..., 0]

        same, distances = jax.nn.sigmoid(-logit[..., 0]), self._distances(learner, images, pyramid, grids)
        metrics = {name: sacd.consistency(d, at(d, same), at(d, view)) for name, d in distances.items()}
        consistency = sum(metrics.values())
        if weights.calibrate:
            # A pixel's loss, M cost - 2 beta log M, is least at M = 2 beta / cost. So a cost of 4 beta decides.
            cost = jnp.stack([resize(d[..., None], view.shape[1:])[..., 0] for d in distances.values()]).sum(0)
            metrics["dividing_cost"] = sacd.dividing_cost(cost, view)
            consistency *= 4 * weights.beta / metrics["dividing_cost"]
        metrics["mask"] = sacd.mask_regularization(logit[..., 0], _other_way(logit)[..., 0], grids[0], view)
        metrics["roughness"] = jnp.stack([sacd.roughness(grid) for grid in grids[:4]]).sum()
        loss = consistency + weights.beta * metrics["mask"] + weights.smoothness * metrics["roughness"]
        return loss, metrics | {"marked": weighted_mean(same < 0.5, view), "in_view": view.mean()}
