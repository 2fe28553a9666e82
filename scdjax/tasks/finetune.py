"""Supervised training of TANet and DR-TANet."""

import jax
from jax import Array
from ml_collections import ConfigDict

from scdjax.data.augment import flip
from scdjax.data.patches import Patches
from scdjax.data.training_set import TrainingSet
from scdjax.images.masks import IGNORE
from scdjax.losses.supervised import change_loss
from scdjax.models.base import CENTRED
from scdjax.models.tanet import TANet
from scdjax.tasks.base import Batch, Metrics, Task
from scdjax.weights.pretrained import initialize


class Finetune(Task):
    def __init__(self, config: ConfigDict) -> None:
        super().__init__(config)
        network = self.create("tanet", **config.model)
        self.pairs = TrainingSet(config.data, config.seed, masks=True)
        self.examples = Patches(self.pairs, rotate=config.data.rotate)
        initialize(network, [network.before, network.after], config.init, config.model.encoder, CENTRED)

    def loss(self, learner: TANet, batch: Batch, keys: Array) -> tuple[Array, Metrics]:
        if self.config.augment.flip:
            batch = jax.vmap(flip)(keys, batch)
        logits = learner(CENTRED(batch["before"], self.dtype), CENTRED(batch["after"], self.dtype))
        mask = batch["mask"]
        return change_loss(
            logits[..., 1] - logits[..., 0], mask == 1, mask != IGNORE, dice_weight=self.config.loss.dice
        )
