"""Supervised training of TANet and DR-TANet."""

import jax
from jax import Array

from scdjax.data.augment import flip
from scdjax.images.masks import IGNORE
from scdjax.losses.supervised import change_loss
from scdjax.models.registry import Architecture
from scdjax.models.tanet import TANet
from scdjax.tasks.base import Batch, Metrics, Task
from scdjax.tasks.registry import register_task


@register_task("finetune")
class Finetune(Task):
    def architecture(self) -> Architecture:
        return {"network": "tanet", **self.config.model}

    def loss(self, network: TANet, batch: Batch, keys: Array) -> tuple[Array, Metrics]:
        if self.config.augment.flip:
            batch = jax.vmap(flip)(keys, batch)
        logit, mask = network.log_odds(batch["before"], batch["after"], self.dtype), batch["mask"]
        return change_loss(logit, mask == 1, mask != IGNORE, dice_weight=self.config.loss.dice)
