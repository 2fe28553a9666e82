"""Self-supervised pretraining on unlabelled pairs: DSP, and Barlow Twins as its ablation."""

import jax
import jax.numpy as jnp
from jax import Array

from scdjax.data.augment import dsp_augment
from scdjax.errors import UserError
from scdjax.losses.dsp import dsp_terms, effective_rank
from scdjax.models.base import IMAGENET
from scdjax.models.projector import ProjectedEncoder
from scdjax.models.registry import Architecture
from scdjax.ops.collectives import gather_batch
from scdjax.tasks.base import Batch, Metrics, Task
from scdjax.tasks.registry import register_task
from scdjax.weights.model import Model

_IMAGES_A_PAIR = 4  # each time under two augmentations


@register_task("pretrain")
class Pretrain(Task):
    reads_masks = False

    def architecture(self) -> Architecture:
        if self.config.batch_size < 2:
            raise UserError("Pretraining correlates the pairs of a batch, so batch_size must be at least 2.")
        return {"network": "projected_encoder", **self.config.model}

    def initialize(self) -> list[Model]:
        self.network.set_attributes(batches=_IMAGES_A_PAIR)
        return super().initialize()

    def loss(self, network: ProjectedEncoder, batch: Batch, keys: Array) -> tuple[Array, Metrics]:
        images = jnp.stack([batch["before"], batch["before"], batch["after"], batch["after"]], 1)
        image_keys = jax.vmap(lambda key: jax.random.split(key, _IMAGES_A_PAIR))(keys)
        augmented = jax.vmap(dsp_augment)(image_keys.ravel(), images.reshape(-1, *images.shape[2:]))
        weights = self.config.loss
        features, embeddings = network(IMAGENET(augmented, self.dtype), local=weights.local)
        features = gather_batch(features.reshape(len(keys), 2, 2, -1))
        width = embeddings.shape[-1]
        cells = jnp.moveaxis(embeddings.reshape(len(keys), 2, 2, -1, width), 3, 1)  # each cell is a sample
        embeddings = gather_batch(cells.reshape(-1, 2, 2, width))
        terms = dsp_terms(embeddings, features, differencing=weights.differencing, redundancy=weights.redundancy)
        loss = terms["ssl"] + weights.alpha * terms["ip"] + weights.beta * terms["cr"]
        first = embeddings[:, 0, 0]
        return loss, terms | {"embedding_std": first.std(0).mean(), "embedding_rank": effective_rank(first)}
