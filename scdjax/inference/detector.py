"""A model as a detector of change in photos of any size."""

import collections
import copy
import logging
import math
import operator
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

import cv2
import jax
import numpy as np
from tqdm import tqdm

from scdjax.alignment.aligner import DOUBTS, Alignment, in_place
from scdjax.alignment.loading import aligner_of, chosen_aligner
from scdjax.alignment.registration import Registered, register, register_larger
from scdjax.errors import UserError
from scdjax.features.predictor import Predictor
from scdjax.files import PathLike
from scdjax.geometry.warp import Warp
from scdjax.geometry.window import Shape, Window
from scdjax.images.frame import Frame
from scdjax.images.ignored import MaskLike
from scdjax.images.photos import MAX_PIXELS
from scdjax.images.reading import ImageLike, Source, open_pair
from scdjax.images.sizing import MAX_SCALE, scaled
from scdjax.inference import tiling, zoom
from scdjax.inference.blocks import Assembly, blocks
from scdjax.inference.ignoring import Ignore
from scdjax.inference.open_pair import OpenPair
from scdjax.inference.result import Result
from scdjax.models.prediction import Prediction
from scdjax.weights.model import Model

log = logging.getLogger(__name__)
_TILES_AN_ACCELERATOR = 4
_WAITING_PIXELS = 50_000_000  # of photos held back to fill a batch


class _Job(NamedTuple):
    frames: tuple[Frame, Frame]
    alignment: Alignment
    inputs: Registered
    mosaic: tiling.Mosaic
    ignored: np.ndarray | None


def _one_ahead[T](items: Iterable[T]) -> Iterator[T]:
    """Each item, once the next has been made. If making that fails, the item still comes before the error."""
    held: list[T] = []
    try:
        for item in items:
            held.append(item)
            if len(held) > 1:
                yield held.pop(0)
    except Exception:
        yield from held
        raise
    yield from held


def _unshared(image: ImageLike) -> ImageLike:
    """A video reader may fill one array again for each frame."""
    return copy.deepcopy(image) if isinstance(image, np.ndarray | Frame) else image


class Detector:
    """Aligns each pair, resizes it as the model was trained to see it, and runs the network on tiles of it.

    `scdjax.load` makes one, and explains the options.

    Attributes:
        model: The network, with all else that its results depend on.
        name: What a report calls the model.
        threshold: The probability above which a pixel is change.
        min_area: Regions of fewer pixels are dropped.
        aligner: From two frames to their `Alignment`.
    """

    def __init__(
        self,
        model: Model,
        *,
        align: bool = True,
        scale: float | None = None,
        threshold: float | None = None,
        precision: str = "auto",
        batch_size: int | None = None,
        bands: Sequence[int] | None = None,
        aligner: PathLike | Callable[[Source, Source], Warp] | None = None,
        ignore: MaskLike | None = None,
        min_area: int = 0,
        predictor: Predictor | None = None,
        name: str | None = None,
    ) -> None:
        if scale is not None and not 0 < scale <= MAX_SCALE:
            raise UserError(f"The scale is {scale}. It must be above 0 and at most {MAX_SCALE}.")
        if threshold is not None and not 0 <= threshold <= 1:
            raise UserError(f"The threshold is {threshold}. It is a probability, from 0 to 1.")
        if batch_size is not None and batch_size < 1:
            raise UserError(f"The batch size is {batch_size}. It must be at least 1.")
        if not (isinstance(min_area, int | float | np.number) and 0 <= min_area < math.inf):
            raise UserError(f"The minimum area is {min_area!r}. It is a number of pixels, 0 or more.")
        self.ignore, self.min_area = None if ignore is None else Ignore(ignore), math.ceil(min_area)
        self.model, self.scale, self.bands = model, scale, model.bands if bands is None else tuple(bands)
        self.name = name or repr(model)
        self.threshold = model.threshold if threshold is None else threshold
        # A CPU is full with one tile, and padding a batch would only waste its time.
        tiles = 1 if jax.default_backend() == "cpu" else _TILES_AN_ACCELERATOR
        self.batch_size = batch_size or jax.local_device_count() * tiles
        self._predict = predictor or Predictor(model.network, precision)
        self.aligner: Callable[[Source, Source], Alignment] = in_place
        if align:
            usual = aligner_of(model, None if predictor else self._predict.compiled)
            self.aligner = usual if aligner is None else chosen_aligner(aligner, usual)
        elif aligner is not None:
            raise UserError("An aligner is given, but alignment is turned off. Leave out one of the two.")

    def __repr__(self) -> str:
        return f"Detector({self.model!r}, threshold={self.threshold})"

    def detect(self, before: ImageLike, after: ImageLike, *, ignore: MaskLike | None = None) -> Result:
        """Compares two photos of one place.

        Args:
            before: A path, a PIL image, a uint8 array or a `Frame`. The result has its frame and size.
            after: The same for the other photo. It may differ in size.
            ignore: What to leave out of this pair, in place of the detector's own `ignore`; see `scdjax.load`.

        Example:
            >>> photo = np.zeros((64, 64, 3), np.uint8)
            >>> scdjax.load().detect(photo, photo)
            Result(64x64, 0.0% changed, 100% compared, in_place)
        """
        (result,) = self.compare_many([self.open(before, after, ignore=ignore)])
        if doubt := DOUBTS.get(result.alignment.status):
            log.warning("The two photos %s.", doubt)
        return result

    def detect_many(self, pairs: Iterable[tuple[ImageLike, ImageLike]]) -> Iterator[Result]:
        """`detect` for each (before, after), in order, as they are ready.

        It reads one pair ahead, and aligns that while the network runs. Tiles of several pairs share a batch.
        """
        return self.compare_many(self.open(_unshared(before), _unshared(after)) for before, after in pairs)

    def open(
        self, before: ImageLike, after: ImageLike, name: str | None = None, *, ignore: MaskLike | None = None
    ) -> OpenPair:
        """Reads a pair, with what is ignored in it. A folder of masks has that under `name`, or `before`'s stem."""
        first, second = self._read(before, after)
        photo = Path(before) if isinstance(before, str | os.PathLike) else None
        ignoring = self.ignore if ignore is None else Ignore(ignore)
        ignored = ignoring.on(first, photo, name or (photo.stem if photo else None)) if ignoring else None
        return OpenPair(first, second, ignored)

    def _read(self, before: ImageLike, after: ImageLike) -> tuple[Source, Source]:
        return open_pair(before, after, bands=self.bands)

    def compare_many(self, pairs: Iterable[OpenPair]) -> Iterator[Result]:
        """`detect_many`, for pairs that are open."""
        waiting: list[_Job] = []
        with ThreadPoolExecutor(1) as pool:  # OpenCV leaves Python free for the network, and for the caller
            for pair, job in _one_ahead((pair, self._start(pair, pool)) for pair in pairs):
                if job:
                    waiting.append(job.result())
                pixels = sum(math.prod(job.alignment.warp.shape) for job in waiting)
                if not job or len(waiting) >= self.batch_size or pixels > _WAITING_PIXELS:
                    yield from self._finish(waiting)
                    waiting = []
                if not job:
                    alignment = pair.alignment or pool.submit(self.aligner, pair.before, pair.after).result()
                    yield self._by_blocks(pair, alignment)
        yield from self._finish(waiting)

    def _start(self, pair: OpenPair, pool: ThreadPoolExecutor) -> Future[_Job] | None:
        """Has `pool` align a pair while its program is loaded. None if it is too large to be compared whole."""
        first, second, shape = pair.before, pair.after, self._working_shape(pair.before)
        if not (isinstance(first, Frame) and isinstance(second, Frame) and math.prod(shape) <= MAX_PIXELS):
            return None
        job = pool.submit(self._aligned_job, pair, (first, second), shape)
        self._compile_for(self.model.sizing.tile(shape))
        return job

    def _by_blocks(self, pair: OpenPair, alignment: Alignment) -> Result:
        whole = Assembly(pair)
        for window, part in self.compare_blocks(pair, alignment):
            whole.add(window, part)
        return whole.result(alignment, self.threshold, self.min_area)

    def detect_windows(self, before: ImageLike, after: ImageLike) -> Iterator[tuple[Window, Result]]:
        """`detect` in bounded memory, for rasters of any size: each window of `before`, with its own result.

        Example:
            >>> windows = scdjax.load().detect_windows("2019.tif", "2024.tif")  # doctest: +SKIP
            >>> changed_pixels = sum(result.mask.sum() for window, result in windows)  # doctest: +SKIP
        """
        pair = self.open(before, after)
        return self.compare_blocks(pair, self.aligner(pair.before, pair.after))

    def compare_blocks(self, pair: OpenPair, alignment: Alignment) -> Iterator[tuple[Window, Result]]:
        """`detect_windows`, for a pair that is open and aligned."""
        before, after = pair.before, pair.after
        factors = np.divide(self._working_shape(before), before.shape)
        todo = list(blocks(before.shape, factors.max(), self.model.sizing))
        for block in tqdm(todo, "Comparing blocks", leave=False, disable=None):
            source = alignment.warp.source_window(block.outer)
            part = alignment._replace(warp=alignment.warp.cropped(block.outer, source))
            height, width = np.maximum(np.rint(factors * block.outer.shape), 1).astype(int).tolist()
            ignored = None if pair.ignored is None else pair.ignored[block.outer.slices]
            job = self._prepare(before.cropped(block.outer), after.cropped(source), part, (height, width), ignored)
            (result,) = self._finish([job])
            yield block.inner, result.cropped(block.inner_in_outer)

    def _working_shape(self, before: Source) -> Shape:
        """At which the network sees the pair."""
        if self.scale:
            return scaled(before.shape, self.scale)
        if before.georeference:
            return self.model.sizing.raster_shape(before.shape, before.georeference.metres_per_pixel(before.shape))
        return self.model.sizing.shape(*before.shape)

    def _compile_for(self, tile: Shape) -> None:
        self._predict.prepare(self.batch_size, tile)

    def _aligned_job(self, pair: OpenPair, frames: tuple[Frame, Frame], shape: Shape) -> _Job:
        return self._prepare(*frames, pair.alignment or self.aligner(*frames), shape, pair.ignored)

    def _prepare(
        self, before: Frame, after: Frame, alignment: Alignment, shape: Shape, ignored: np.ndarray | None
    ) -> _Job:
        sizing, warp = self.model.sizing, alignment.warp.with_data(before.valid, after.valid)
        mosaic = tiling.Mosaic(shape, sizing.tile(shape), sizing.tile_overlap)
        inputs = register(before, after, warp, shape, sizing)
        return _Job((before, after), alignment._replace(warp=warp), inputs, mosaic, ignored)

    def _finish(self, jobs: list[_Job]) -> Iterator[Result]:
        by_shape: dict[Shape, list[tuple[_Job, Window]]] = collections.defaultdict(list)
        for job in jobs:
            # One tile is always run, which tells what maps there are.
            tiles_to_run = [tile for tile in job.mosaic.tiles if self._could_show_change(job.inputs, tile)]
            for tile in tiles_to_run or job.mosaic.tiles[:1]:
                by_shape[tile.shape].append((job, tile))
        for tiles in by_shape.values():
            for start in range(0, len(tiles), self.batch_size):
                batch = tiles[start : start + self.batch_size]
                inputs = [Registered(*(tiling.cut(part, tile) for part in job.inputs)) for job, tile in batch]
                for (job, tile), prediction in zip(batch, self._run(inputs), strict=True):
                    job.mosaic.add(tile, prediction)
        for job in jobs:
            yield Result(job.frames, job.alignment, self.threshold, self._closer(job), job.ignored, self.min_area)

    def _closer(self, job: _Job) -> Prediction:
        """The job's prediction, after a second look if the model takes one and the photo has more to show."""
        first, sizing, shape = job.mosaic.prediction, self.model.sizing, job.inputs.valid.shape
        factor = min(sizing.zoom, math.sqrt(math.prod(job.frames[0].shape) / math.prod(shape)))
        if self.scale or factor < zoom.LEAST_ZOOM:
            return first
        spots = zoom.doubtful_spots(first.probability, job.inputs)
        if not spots and first.probability.max() < self.threshold:
            return first
        close = register_larger(job.inputs, *job.frames, job.alignment.warp, scaled(shape, factor), sizing)
        tile = sizing.tile(shape)
        return Prediction(
            zoom.look_closer(first.probability, spots, close, tile, lambda x: self._run([x])[0].probability)
        )

    def _could_show_change(self, inputs: Registered, tile: Window) -> bool:
        before, after, valid = (part[tile.slices] for part in inputs)
        return bool(valid.any()) and cv2.norm(before, after, cv2.NORM_INF) >= self.model.network.least_difference

    def _run(self, tiles: list[Registered]) -> list[Prediction]:
        """Up to a batch of tiles of one shape."""
        padded = tiles + tiles[-1:] * (self.batch_size - len(tiles))
        predictions = self._predict(*map(np.stack, zip(*padded, strict=True)))
        return [jax.tree.map(operator.itemgetter(row), predictions) for row in range(len(tiles))]
