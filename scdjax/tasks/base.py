"""What the training loop asks of a kind of run."""

from typing import Any

import numpy as np
import optax
from flax import nnx
from jax import Array
from ml_collections import ConfigDict

from scdjax.data.pairs import has_folds
from scdjax.data.pipeline import Examples
from scdjax.data.training_set import TrainingSet
from scdjax.features.compiled import compute_type
from scdjax.models.layers import Block
from scdjax.models.registry import build
from scdjax.tasks.optimizers import make_optimizer
from scdjax.weights.model_file import Model

Batch = dict[str, Array]
Metrics = dict[str, Array]


class Task:
    """A subclass's constructor sets `pairs` and `examples`, and calls `create`."""

    pairs: TrainingSet
    examples: Examples
    trainable: nnx.filterlib.Filter = nnx.Param

    def __init__(self, config: ConfigDict) -> None:
        self.config = config
        self.dtype = compute_type(config.precision)

    def create(self, network: str, **options: object) -> Any:
        """Builds the network, with random weights."""
        self.architecture = {"network": network, **options}
        self.network = build(self.architecture, np.random.default_rng(self.config.seed))
        for _, module in nnx.iter_modules(self.network):
            if isinstance(module, Block):
                module.remat = self.config.remat
        return self.network

    @property
    def learner(self) -> nnx.Module:
        """The part of the network that the step sees, and that checkpoints hold."""
        return self.network

    def loss(self, learner: Any, batch: Batch, keys: Array) -> tuple[Array, Metrics]:
        """The loss of the global batch, and figures to log. `keys` has one random key for each example."""
        raise NotImplementedError

    def optimizer(self, steps: int) -> optax.GradientTransformation:
        return make_optimizer(self.config.optimizer, steps)

    def model(self) -> Model:
        data = self.config.data
        held_out = data.split != "all" and (has_folds(self.pairs.pairs) or data.fold)  # the pre-cut PCD has splits
        return Model(self.network, self.architecture, self.pairs.sizing, fold=data.fold if held_out else None)
