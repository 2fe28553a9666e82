"""What the training loop asks of a kind of run."""

import abc
import dataclasses
import functools
import types
from collections.abc import Mapping
from typing import Any

import numpy as np
import optax
from flax import nnx
from jax import Array
from ml_collections import ConfigDict

from scdjax.alignment.loading import aligner_of, alignment_encoder, default_settings
from scdjax.cache import BudgetCache
from scdjax.config import AUTOMATIC, USUAL_SIZE, override, parse_bands
from scdjax.data import checks, leaks, object_scale, training_set
from scdjax.data.patches import Patches
from scdjax.data.pipeline import Examples
from scdjax.data.resized import Resizer
from scdjax.data.splits import open_splits
from scdjax.data.training_set import TrainingSet
from scdjax.features.compiled import compute_type
from scdjax.features.disk_cache import DiskCache
from scdjax.features.predictor import Predictor
from scdjax.features.store import WarpStore
from scdjax.images.sizing import Sizing
from scdjax.models.base import ChangeModel
from scdjax.models.layers import Block
from scdjax.models.registry import Architecture, build, complete
from scdjax.tasks.optimizers import make_optimizer
from scdjax.weights.model import Constants, Model
from scdjax.weights.pretrained import initialize

Batch = dict[str, Any]
Metrics = dict[str, Array]


class Task(abc.ABC):
    """A kind of run. A subclass defines `architecture` and `loss`; the other methods have defaults.

    Attributes:
        config: The run's config.
        dtype: The type to compute in, from `precision`.
        network: Built from `architecture`, and filled from `init`.
        reads_masks: Set it to False in a task that trains without labels.
        takes_single_images: Whether a plain folder of images will do, each paired with itself.
        trainable: A Flax filter for the weights that the optimizer updates.
        sizing_options: Fields of the model's `Sizing`, where its defaults do not suit the network.

    Example:
        >>> @scdjax.register_task("my_method")
        ... class MyMethod(scdjax.Task):
        ...     def architecture(self):
        ...         return {"network": "my_network", **self.config.model}
        ...     def loss(self, network, batch, keys):
        ...         logit = network(batch["before"], batch["after"], self.dtype)
        ...         return scdjax.change_loss(logit, batch["mask"] == 1, batch["mask"] != scdjax.IGNORE)
    """

    reads_masks = True
    takes_single_images = False
    trainable: nnx.filterlib.Filter = nnx.Param
    sizing_options: Mapping[str, Any] = types.MappingProxyType({})

    def __init__(self, config: ConfigDict) -> None:
        self._fits_size = config.data.size == AUTOMATIC
        self.config = override(config, {"data.size": USUAL_SIZE}) if self._fits_size else config
        self.dtype = compute_type(config.precision)
        self.cache = BudgetCache(config.data.cache_gb)

    @abc.abstractmethod
    def architecture(self) -> Architecture:
        """`network`, a registered name, and the arguments of that network's constructor."""

    @abc.abstractmethod
    def loss(self, network: Any, batch: Batch, keys: Array) -> tuple[Array, Metrics]:
        """The loss of the global batch, and scalars to log by name.

        Args:
            network: The `learner`, with the weights of this step.
            batch: The examples, stacked. By default `before` and `after`, uint8 RGB, and `mask`, in which 1 is change,
                0 is none or unknown, and `IGNORE` belongs in no loss.
            keys: A random key for each example.
        """

    def initialize(self) -> list[Model]:
        """Fills the network from `init`, and returns the models that it took weights from."""
        return initialize(self.network, self.config.init)

    def make_examples(self, pairs: TrainingSet) -> Examples:
        """What batches are made of: anything with a length that, called with an index and a generator, gives a dict."""
        return Patches(pairs, rotate=self.config.data.rotate, side=self.config.data.get("crop"))

    def optimizer(self, steps: int) -> optax.GradientTransformation:
        return make_optimizer(self.config.optimizer, steps)

    @property
    def learner(self) -> nnx.Module:
        """The part of the network that the step sees, and that checkpoints hold."""
        return self.network

    def weights_to_keep(self, trained: dict[str, Any]) -> dict[str, Any]:
        """The learner's trainable weights as they are validated and saved in the model. Checkpoints hold `trained`."""
        return trained

    def predictor(self) -> Predictor:
        """Runs the network for validation."""
        return Predictor(self.network, self.config.precision)

    def set_up(self, constants: Constants) -> None:
        """Builds the network and reads the data."""
        config, data = self.config, self.config.data
        architecture = constants.applied_to(complete(self.architecture()))
        self.network = build(architecture, np.random.default_rng(config.seed))
        for _, module in nnx.iter_modules(self.network):
            if isinstance(module, Block):
                module.remat = config.remat
        self.splits = open_splits(data, singles=self.takes_single_images)
        (first,) = checks.check_pairs(self.splits.train[:1], masks=False, mask_polarity=data.mask)
        self.sources = self.initialize()
        self.model = Model(
            self.network,
            architecture,
            Sizing(data.view, **{**self.sizing_options, **constants.sizing, "size": data.size}).settled(
                first.shape, georeferenced=bool(first.metres_per_pixel)
            ),
            alignment={**default_settings(), "dense": config.alignment.dense, **constants.alignment},
            alignment_encoder=alignment_encoder(config.alignment.encoder) if self.detects else None,
            held_out=self.splits.held_out,
            bands=parse_bands(data.bands, "data.bands"),
        )
        aligner = aligner_of(self.model) if data.get("align") and self.detects else None
        stored = WarpStore(self.model, self.disk_cache) if aligner and "disk_cache_gb" in data else None
        self.resizer = Resizer(self.model.sizing, self.cache, masks=self.reads_masks, aligner=aligner, stored=stored)
        if self.reads_masks:
            self.pairs = training_set.with_labels(self.splits, self.resizer, data, config.seed)
        else:
            self.pairs = training_set.without_labels(self.splits.train, self.resizer, data)
        if self._fits_size:
            self._take_size(constants.sizing.get("size") or object_scale.size_for(self.pairs))
        self.model.trained_on = leaks.remembered(self.pairs.summaries, self.sources)
        if not constants.sizing:
            images = [(summary.shape, summary.metres_per_pixel) for summary in self.pairs.summaries]
            self.model.sizing = self.model.sizing.after_training_on(images)
        self.examples = self.make_examples(self.pairs)

    def _take_size(self, size: int) -> None:
        self.config = override(self.config, {"data.size": size})
        self.pairs = object_scale.at_size(self.pairs, size, self.config.data.get("unlabelled", 0))
        self.resizer = self.pairs.resizer
        self.model.sizing = self.resizer.sizing

    @functools.cached_property
    def disk_cache(self) -> DiskCache:
        """For a config with `data.disk_cache_gb`. Warps and features share it, and so its budget."""
        return DiskCache(self.config.data.disk_cache_gb)

    @property
    def detects(self) -> bool:
        return isinstance(self.network, ChangeModel)

    @property
    def constants(self) -> Constants:
        networks = {self.model.architecture["network"]: self.model.architecture}
        sizing = {key: x for key, x in dataclasses.asdict(self.model.sizing).items() if key != "mode"}
        return Constants(networks, sizing, self.model.alignment)
