"""A detector for pairs that share a photo with the one before, as in a series or of one photo against a folder."""

import dataclasses
import functools
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Self

import numpy as np

from scdjax.alignment.aligner import Aligner
from scdjax.features.reuse import RecentFeatures, SplitNetwork
from scdjax.geometry.window import Shape
from scdjax.images.frame import Frame
from scdjax.images.reading import ImageLike, Source
from scdjax.inference.detector import Detector
from scdjax.inference.result import Result


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Reference(Frame):
    """A frame that keeps each size at which it is asked for."""

    sizes: dict[Shape, Frame] = dataclasses.field(default_factory=dict, init=False)

    @classmethod
    def of(cls, frame: Frame) -> Self:
        return cls(frame.pixels, frame.valid, frame.georeference, frame.time, frame.bands)

    def resized(self, shape: Shape) -> Any:
        if shape not in self.sizes:
            plain = Frame(self.pixels, self.valid, self.georeference, self.time, self.bands)
            self.sizes[shape] = plain.resized(shape)
        return self.sizes[shape]


class ReusingDetector(Detector):
    """Gives what `detector` gives, but reads, resizes and encodes a shared photo once. It is for one thread.

    Only a network with one `Backbone` for both photos is split into encoding and comparing; any other is run whole.

    Attributes:
        last_input: The latest second photo as the network saw it.
    """

    def __init__(self, detector: Detector) -> None:
        vars(self).update(vars(detector))
        self._features, self._matching_features = RecentFeatures(), RecentFeatures()
        self._first: tuple[Path, Reference] | None = None
        self.last_input: np.ndarray | None = None
        if SplitNetwork.can_split(self.model.network):
            self._predict = functools.partial(SplitNetwork(detector._predict.compiled), self._features)  # type: ignore[assignment]
        if isinstance(detector.aligner, Aligner) and (encode := detector.aligner.features):
            aligner = dataclasses.replace(
                detector.aligner, features=lambda image: self._matching_features.get(image, lambda: encode(image))
            )

            def align(before: Source, after: Source) -> Any:
                self._matching_features.next_pair()
                return aligner(before, after)

            self.aligner = align

    def _read(self, before: ImageLike, after: ImageLike) -> tuple[Source, Source]:
        path = Path(before) if isinstance(before, str | os.PathLike) else None
        if self._first and self._first[0] == path:
            return super()._read(self._first[1], after)
        first, second = super()._read(before, after)
        if path and isinstance(first, Frame) and first.bands is None:  # else its stretch depends on the other file
            self._first = path, (first := Reference.of(first))
        return first, second

    def _compile_for(self, tile: Shape) -> None:
        """The network's two halves are compiled when they are first called."""

    def _prepare(self, *arguments: Any, **options: Any) -> Any:
        job = super()._prepare(*arguments, **options)
        self.last_input = job.inputs.after
        return job

    def _finish(self, jobs: list[Any]) -> Iterator[Result]:
        self._features.next_pair()  # here, and not in the thread that aligns the next pair
        return super()._finish(jobs)
