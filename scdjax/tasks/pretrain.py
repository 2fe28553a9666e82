"""Self-supervised pretraining on unlabelled pairs: DSP, and Barlow Twins as its ablation."""

import jax
import jax.numpy as jnp
from jax import Array
from ml_collections import ConfigDict

from scdjax.data.augment import dsp_augment
from scdjax.data.patches import Patches
from scdjax.data.training_set import TrainingSet
from scdjax.errors import UserError
from scdjax.losses.dsp import dsp_terms, effective_rank
from scdjax.models.base import IMAGENET
from scdjax.models.projector import ProjectedEncoder
from scdjax.ops.collectives import gather_batch
from scdjax.tasks.base import Batch, Metrics, Task
from scdjax.weights.pretrained import initialize


class Pretrain(Task):
    def __init__(self, config: ConfigDict) -> None:
        super().__init__(config)
        if config.batch_size < 2:
            raise UserError("Pretraining correlates the pairs of a batch, so batch_size must be at least 2.")
        network = self.create("projected_encoder", **config.model)
        network.set_attributes(views=4)
        self.pairs = TrainingSet(config.data, config.seed, masks=False)
        self.examples = Patches(self.pairs, rotate=config.data.rotate)
        initialize(network, [network.encoder], config.init, config.model.encoder, IMAGENET)

    def loss(self, learner: ProjectedEncoder, batch: Batch, keys: Array) -> tuple[Array, Metrics]:
        images = jnp.stack([batch["before"], batch["before"], batch["after"], batch["after"]], 1)
        view_keys = jax.vmap(lambda key: jax.random.split(key, 4))(keys)
        views = jax.vmap(dsp_augment)(view_keys.ravel(), images.reshape(-1, *images.shape[2:]))
        weights = self.config.loss
        features, embeddings = learner(IMAGENET(views, self.dtype), local=weights.local)
        features = gather_batch(features.reshape(len(keys), 2, 2, -1))
        width = embeddings.shape[-1]
        cells = jnp.moveaxis(embeddings.reshape(len(keys), 2, 2, -1, width), 3, 1)  # each cell is a sample
        embeddings = gather_batch(cells.reshape(-1, 2, 2, width))
        terms = dsp_terms(embeddings, features, differencing=weights.differencing, redundancy=weights.redundancy)
        loss = terms["ssl"] + weights.alpha * terms["ip"] + weights.beta * terms["cr"]
        first = embeddings[:, 0, 0]
        return loss, terms | {"embedding_std": first.std(0).mean(), "embedding_rank": effective_rank(first)}
