"""A model as a detector of change in photos of any size."""

import collections
import logging
import operator
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import jax
import numpy as np

from scdjax.alignment import aligner as alignment
from scdjax.alignment.registration import Registered, register
from scdjax.errors import UserError
from scdjax.features.compiled import Compiled, compute_type
from scdjax.files import PathLike
from scdjax.geometry.window import Shape, Window
from scdjax.images.frame import Frame
from scdjax.images.photos import MAX_PIXELS
from scdjax.images.reading import ImageLike, read_frames
from scdjax.inference import tiling
from scdjax.inference.loading import change_model
from scdjax.inference.result import Result
from scdjax.weights.model_file import Model

log = logging.getLogger(__name__)
_WAITING_PIXELS = 50_000_000  # of photos held back to fill a batch


class _Job(NamedTuple):
    frames: tuple[Frame, Frame]
    alignment: alignment.Alignment
    inputs: Registered
    mosaic: tiling.Mosaic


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

        self._compiled = Compiled(model.network)
        self._predict = self._compiled.function(lambda network, *pair: network.predict(*pair, dtype))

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
            waiting.append(self._prepare(*read_frames(before, after)))
            if (
                len(waiting) >= self.batch_size
                or sum(job.frames[0].pixels.size for job in waiting) > 3 * _WAITING_PIXELS
            ):
                yield from self._finish(waiting)
                waiting = []
        yield from self._finish(waiting)

    def _prepare(self, before: Frame, after: Frame) -> _Job:
        sizing = self.model.sizing
        height, width = before.shape[:2]
        shape = self.model.sizing.shape(height, width)
        if self.scale:
            shape = max(1, round(height * self.scale)), max(1, round(width * self.scale))
        if shape[0] * shape[1] > MAX_PIXELS:
            raise UserError(f"At this scale the image is over {MAX_PIXELS // 10**6} megapixels. Lower the scale.")
        found = (alignment.Aligner(features=self._compiled.describe) if self.align else alignment.in_place)(
            before, after
        )
        found = found._replace(warp=found.warp.with_data(before.valid, after.valid))
        mosaic = tiling.Mosaic(shape, sizing.tile(shape), sizing.tile_overlap)
        return _Job((before, after), found, register(before, after, found.warp, shape, sizing), mosaic)

    def _finish(self, jobs: list[_Job]) -> Iterator[Result]:
        by_shape: dict[Shape, list[tuple[_Job, Window]]] = collections.defaultdict(list)
        for job in jobs:
            for tile in job.mosaic.tiles:
                by_shape[tile.shape].append((job, tile))
        for tiles in by_shape.values():
            for start in range(0, len(tiles), self.batch_size):
                self._run_batch(tiles[start : start + self.batch_size])
        for job in jobs:
            yield Result(job.frames, job.alignment, self.model.threshold, job.mosaic.prediction)

    def _run_batch(self, batch: list[tuple[_Job, Window]]) -> None:
        padded = batch + batch[-1:] * (self.batch_size - len(batch))
        predictions = self._predict(
            np.stack([tiling.cut(job.inputs.before, tile) for job, tile in padded]),
            np.stack([tiling.cut(job.inputs.after, tile) for job, tile in padded]),
        )
        for row, (job, tile) in enumerate(batch):
            job.mosaic.add(tile, jax.tree.map(operator.itemgetter(row), predictions))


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
