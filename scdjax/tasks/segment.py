"""Training a small PSPNet on the generated scenes' classes, for SACD-Net's semantic loss."""

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax import Array

from scdjax.data.augment import flip
from scdjax.data.pipeline import Example, Examples
from scdjax.data.training_set import TrainingSet
from scdjax.errors import UserError
from scdjax.models.base import IMAGENET
from scdjax.models.pspnet import PSPNet
from scdjax.models.registry import Architecture
from scdjax.ops.resize import resize
from scdjax.synthetic.street import Kind
from scdjax.tasks.base import Batch, Metrics, Task
from scdjax.tasks.registry import register_task


class _Classified:
    def __init__(self, pairs: TrainingSet) -> None:
        self._pairs, self._classes = pairs, [pair.classes() for pair in pairs.pairs if pair.classes]

    def __len__(self) -> int:
        return len(self._classes)

    def __call__(self, index: int, rng: np.random.Generator) -> Example:
        return {"image": self._pairs[index].before, "classes": self._classes[index]}


@register_task("segment")
class Segment(Task):
    reads_masks = False

    def architecture(self) -> Architecture:
        return {"network": "pspnet", "classes": len(Kind), **self.config.model}

    def make_examples(self, pairs: TrainingSet) -> Examples:
        if not len(examples := _Classified(pairs)):
            raise UserError(f"{self.config.data.path} has no semantic classes; only generated scenes do.")
        return examples

    def loss(self, network: PSPNet, batch: Batch, keys: Array) -> tuple[Array, Metrics]:
        batch = jax.vmap(flip)(keys, batch)
        classes = batch["classes"].astype(jnp.int32)
        logits = resize(network(IMAGENET(batch["image"], self.dtype)), classes.shape[1:])
        return optax.softmax_cross_entropy_with_integer_labels(logits, classes).mean(), {
            "accuracy": (logits.argmax(-1) == classes).mean()
        }
