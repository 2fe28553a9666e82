"""SACD-Net: alignment and change learned together from unlabelled pairs."""

import logging
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import optax
from flax import nnx
from jax import Array
from ml_collections import ConfigDict

from scdjax.errors import UserError
from scdjax.images.masks import IGNORE
from scdjax.losses import sacd
from scdjax.losses.supervised import weighted_mean
from scdjax.models.base import IMAGENET
from scdjax.models.encoder import ENCODERS, Encoder
from scdjax.models.pspnet import PSPNet
from scdjax.models.registry import Architecture, arguments_of, complete
from scdjax.models.sacd import Comparison, SACDNet
from scdjax.models.warp_net import WarpNet
from scdjax.ops.resize import average_pool, resize
from scdjax.ops.warp import in_view
from scdjax.tasks.base import Batch, Metrics, Task
from scdjax.tasks.optimizers import make_optimizer
from scdjax.tasks.registry import register_task
from scdjax.tasks.warp import TRAINED, working_size
from scdjax.weights.model import Model
from scdjax.weights.pretrained import source_model
from scdjax.weights.state import assign, tensors

log = logging.getLogger(__name__)

_PLACES: dict[type, str] = {Encoder: "warp.pyramid.", WarpNet: "warp.", SACDNet: ""}
"""Where in a SACD-Net the weights of each kind of `init` go."""


class _Term(NamedTuple):
    distance: Array
    weight: float
    paper_weight: float


def _arguments(architecture: Architecture) -> dict[str, Any]:
    """Of a part's constructor. Whether the warp has a matchability head is SACD-Net's to say."""
    return {key: value for key, value in arguments_of(complete(architecture)).items() if key != "matchability"}


def _other_way(x: Array) -> Array:
    """Rows alternate between a pair's two images; this gives each row its partner."""
    return x.reshape(-1, 2, *x.shape[1:])[:, ::-1].reshape(x.shape)


@register_task("sacd")
class Sacd(Task):
    """`init` may hold an encoder alone, a warping network, or an earlier SACD-Net to go on from."""

    reads_masks = False

    def __init__(self, config: ConfigDict) -> None:
        super().__init__(config)
        if not any(config.loss.levels) or len(config.loss.levels) != 4:
            raise UserError("loss.levels takes a weight for each of four levels, finest first, such as 0,0,0,1.")
        frozen = ["semantics"] + ["segmenter"] * (not config.optimizer.segmenter_rate)
        self.trainable = nnx.All(TRAINED, *(nnx.Not(nnx.PathContains(name)) for name in frozen))
        self._start = None if config.init == "random" else source_model(config.init, config.model.encoder)
        self._segmenter, segmenter = None, config.model.segmenter
        if segmenter in ENCODERS:
            self._segmenter = None if config.init == "random" else source_model("imagenet", segmenter)
        elif segmenter and not isinstance((model := source_model(segmenter)).network, PSPNet):
            raise UserError(f"model.segmenter names {segmenter}, which holds no PSPNet and is no encoder's name.")
        elif segmenter:
            self._segmenter = model
        kind = next((kind for kind in _PLACES if not self._start or isinstance(self._start.network, kind)), None)
        if kind is None:
            raise UserError(f"init names {config.init}, which holds no encoder, warping network or SACD-Net.")
        self._place = _PLACES[kind]
        self.warp_rate = config.optimizer.fresh_warp_rate if kind is Encoder else config.optimizer.warp_rate

    def architecture(self) -> Architecture:
        config, start = self.config, self._start
        size = working_size(config.data)
        fresh = {"network": "warp_net", "encoder": config.model.encoder, "size": size, "width": config.model.width}
        chosen: dict[str, Any] = {"network": "sacd", "warp": _arguments(fresh | {"residual": True})}
        if start and isinstance(start.network, SACDNet):
            chosen = dict(start.architecture)
        elif start and isinstance(start.network, WarpNet):
            chosen["warp"] = _arguments(start.architecture)
        if (own := chosen["warp"]["size"]) != size:
            mend = f"data.size={own}, and another data.view than area" if own else "data.view=area"
            raise UserError(f"The warp in {config.init} works at {own or 'any number of'} pixels. Set {mend}.")
        if config.model.segmenter in ENCODERS:
            chosen |= {"segmenter": None, "semantic_encoder": config.model.segmenter}
        elif self._segmenter:
            chosen |= {"segmenter": _arguments(self._segmenter.architecture), "semantic_encoder": None}
        if not config.loss.gamma or config.model.naive:
            chosen |= {"segmenter": None, "semantic_encoder": None}
        return chosen | {"naive": config.model.naive}

    def initialize(self) -> list[Model]:
        weights, semantic_place = tensors(self.network), "semantics." if self.network.semantics else "segmenter."
        start = self._start and self._start.network
        if isinstance(start, Encoder) and start.name != self.network.warp.pyramid.name:
            raise UserError(f"{self.config.init} holds a {start.name}. Set model.encoder={start.name}.")
        for model, place in ((self._start, self._place), (self._segmenter, semantic_place)):
            given = tensors(model.network) if model else {}
            weights |= {place + name: value for name, value in given.items() if place + name in weights}
        assign(self.network, weights, self.config.init)
        for part in (self.network.segmenter, self.network.semantics):
            if part is not None:
                part.eval()  # its statistics are of a larger set than any batch here
        if self.network.segmenter is self.network.semantics is None and not self.config.model.naive:
            log.info("With no model.segmenter, or loss.gamma=0, this is the paper's variant without the semantic loss.")
        return [model for model in (self._start, self._segmenter) if model]

    def optimizer(self, steps: int) -> optax.GradientTransformation:
        settings = self.config.optimizer
        rates = {"warp": self.warp_rate, "masks": settings.learning_rate, "segmenter": settings.segmenter_rate}

        def part(path: jax.tree_util.KeyPath, _: Array) -> str:
            name = jax.tree_util.keystr(path, simple=True, separator=".")
            return "masks" if "matchability" in name else name.split(".")[0].replace("feedback", "warp")

        parts = {name: make_optimizer(settings, steps, rate) for name, rate in rates.items()}
        return optax.partition(parts, lambda params: jax.tree.map_with_path(part, params))

    def _terms(self, network: SACDNet, images: Array, pyramid: list[Array], found: Comparison) -> dict[str, _Term]:
        """The consistency losses, for every image against its partner."""
        weights, grids = self.config.loss, found.grids

        def squared(features: Array, level: int, weight: float) -> _Term:
            features = sacd.normalized(features)
            distance = sacd.squared_distance(_other_way(features), features, grids[level])
            return _Term(distance, weights.alpha * weight, sacd.PAPER_WEIGHTS.alpha)

        if self.config.model.naive:
            return {"image": squared(images, 0, 1.0)}
        terms = {f"feature{n}": squared(pyramid[n], n, weight) for n, weight in enumerate(weights.levels) if weight}
        if network.segmenter is not None:
            logits = resize(network.segmenter(IMAGENET(images, self.dtype)), grids[0].shape[1:3])
            distance = sacd.semantic_distance(_other_way(logits), logits, grids[0])
            terms["semantic"] = _Term(distance, weights.gamma, sacd.PAPER_WEIGHTS.gamma)
        if found.semantic_cost is not None:
            distance = sacd.DECIDING_COST * jnp.square(resize(found.semantic_cost, grids[0].shape[1:3])[..., 0])
            terms["semantic"] = _Term(distance, weights.gamma, sacd.PAPER_WEIGHTS.gamma)
        return terms

    def loss(self, network: SACDNet, batch: Batch, keys: Array) -> tuple[Array, Metrics]:
        weights = self.config.loss
        images = jnp.stack([batch["before"], batch["after"]], 1).reshape(-1, *batch["before"].shape[1:])
        features = network.features(images, self.dtype)
        grids, logit, _ = found = network(jax.tree.map(_other_way, features), features)
        valid = (in_view(grids[0]) & (batch["mask"] != IGNORE).repeat(2, 0)).astype(jnp.float32)

        def at(level: Array, x: Array) -> Array:
            return average_pool(x[..., None], level.shape[1:3])[..., 0]

        same, terms = jax.nn.sigmoid(-logit[..., 0]), self._terms(network, images, features.pyramid, found)
        metrics = {name: sacd.consistency(w * d, at(d, same), at(d, valid)) for name, (d, w, _) in terms.items()}
        consistency = sum(metrics.values())
        if weights.calibrate:
            # The scale is found at the paper's weights: at the run's own, it would divide them out.
            costs = [resize(term.paper_weight * term.distance[..., None], valid.shape[1:]) for term in terms.values()]
            metrics["dividing_cost"] = sacd.dividing_cost(jnp.stack(costs).sum(0)[..., 0], valid)
            consistency *= sacd.DECIDING_COST / metrics["dividing_cost"]
        metrics["mask"] = sacd.mask_regularization(logit[..., 0], _other_way(logit)[..., 0], grids[0], valid)
        metrics["roughness"] = jnp.stack([sacd.roughness(grid) for grid in grids[:4]]).sum()
        loss = consistency + weights.beta * metrics["mask"] + weights.smoothness * metrics["roughness"]
        return loss, metrics | {"marked": weighted_mean(same < 0.5, valid), "in_view": valid.mean()}
