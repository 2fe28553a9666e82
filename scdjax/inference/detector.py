"""A model as a detector of change in photos of any size."""

import collections
import dataclasses
import logging
from collections.abc import Iterable, Iterator

import jax
import jax.numpy as jnp
import numpy as np

from scdjax.alignment import aligner as alignment
from scdjax.alignment.registration import Registered, register
from scdjax.errors import UserError
from scdjax.features.compiled import Compiled, compute_type
from scdjax.files import PathLike
from scdjax.images.photos import MAX_PIXELS, ImageLike, read_image
from scdjax.inference import tiling
from scdjax.inference.loading import change_model
from scdjax.inference.result import Result
from scdjax.models.base import ChangeModel
from scdjax.weights.model_file import Model

log = logging.getLogger(__name__)
_WAITING_PIXELS = 50_000_000  # of photos held back to fill a batch


@dataclasses.dataclass
class _Job:
    before: np.ndarray
    after: np.ndarray
    alignment: alignment.Alignment
    inputs: Registered
    tile: tuple[int, int]
    mosaic: tiling.Mosaic | None = None


class Detector:
    """Aligns each pair, resizes it as the model was trained to see it, and runs the network on tiles of it."""

    def __init__(
        self, model: Model, *, align: bool = True, scale: float | None = None, batch_size: int | None = None
    ) -> None:
        if scale is not None and not 0 < scale <= 8:
            raise UserError(f"The scale is {scale}. It must be above 0 and at most 8.")
        if batch_size is not None and batch_size < 1:
            raise UserError(f"The batch size is {batch_size}. It must be at least 1.")
        self.model, self.align, self.scale = model, align, scale
        # A CPU is full with one tile, and padding a batch would only waste its time.
        self.batch_size = batch_size or jax.local_device_count() * (1 if jax.default_backend() == "cpu" else 4)
        dtype = compute_type("auto")

        def predict(network: ChangeModel, before: jax.Array, after: jax.Array) -> jax.Array:
            probability, flow = network.predict(before, after, dtype)
            maps = [probability[..., None]] if flow is None else [probability[..., None], flow]
            return jnp.concatenate(maps, -1, jnp.float32)

        self._compiled = Compiled(model.network)
        self._predict = self._compiled.function(predict)

    def detect(self, before: ImageLike, after: ImageLike) -> Result:
        """Takes paths, PIL images or uint8 arrays."""
        (result,) = self.detect_many([(before, after)])
        if result.alignment.status == "no_common_view":
            log.warning("The two photos seem to share no view, so they were compared as they lie.")
        return result

    def detect_many(self, pairs: Iterable[tuple[ImageLike, ImageLike]]) -> Iterator[Result]:
        """Results in order, as they are ready. Tiles of several pairs share a batch."""
        waiting: list[_Job] = []
        for before, after in pairs:
            waiting.append(self._prepare(read_image(before), read_image(after)))
            if len(waiting) >= self.batch_size or sum(job.before.size for job in waiting) > 3 * _WAITING_PIXELS:
                yield from self._finish(waiting)
                waiting = []
        yield from self._finish(waiting)

    def _prepare(self, before: np.ndarray, after: np.ndarray) -> _Job:
        height, width = before.shape[:2]
        shape = self.model.sizing.shape(height, width)
        if self.scale:
            shape = max(1, round(height * self.scale)), max(1, round(width * self.scale))
        if shape[0] * shape[1] > MAX_PIXELS:
            raise UserError(f"At this scale the image is over {MAX_PIXELS // 10**6} megapixels. Lower the scale.")
        found = (
            alignment.align(before, after, self._compiled.describe) if self.align else alignment.in_place(before, after)
        )
        return _Job(before, after, found, register(before, after, found, shape), self.model.sizing.tile(shape))

    def _finish(self, jobs: list[_Job]) -> Iterator[Result]:
        tiles: dict[tuple[int, int], list[tuple[_Job, tuple[int, int]]]] = collections.defaultdict(list)
        for job in jobs:
            tiles[job.tile] += [(job, corner) for corner in tiling.corners(job.inputs.before.shape, job.tile)]
        for shape, places in tiles.items():
            for start in range(0, len(places), self.batch_size):
                batch = places[start : start + self.batch_size]
                padded = batch + batch[-1:] * (self.batch_size - len(batch))
                images = (
                    np.stack([tiling.cut(job.inputs[time], corner, shape) for job, corner in padded]) for time in (0, 1)
                )
                for (job, corner), output in zip(batch, self._predict(*images), strict=False):
                    job.mosaic = job.mosaic or tiling.Mosaic(job.inputs.before.shape, shape, output.shape[-1])
                    job.mosaic.add(corner, output)
        for job in jobs:
            assert job.mosaic
            yield Result(job.before, job.after, job.alignment, self.model.threshold, job.mosaic.result())


def load_detector(
    path: PathLike | None,
    *,
    align: bool = True,
    scale: float | None = None,
    threshold: float | None = None,
    batch_size: int | None = None,
) -> Detector:
    if threshold is not None and not 0 <= threshold <= 1:
        raise UserError(f"The threshold is {threshold}. It is a probability, from 0 to 1.")
    model = change_model(path)
    model.threshold = model.threshold if threshold is None else threshold
    return Detector(model, align=align, scale=scale, batch_size=batch_size)
