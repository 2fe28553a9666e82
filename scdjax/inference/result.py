"""What a detector finds in a pair."""

import dataclasses
from functools import cached_property

import cv2
import numpy as np

from scdjax.alignment.aligner import Alignment
from scdjax.geometry.warp import Warp
from scdjax.geometry.window import Shape, Window
from scdjax.images.reading import Source
from scdjax.images.resizing import resize_labels, shrink_to
from scdjax.images.writing import encode
from scdjax.inference.objects import ChangedObject, Piece, largest_first, pieces_of
from scdjax.inference.pictures import overlay
from scdjax.inference.regions import Components, without_specks
from scdjax.models.prediction import Blend, Map, Prediction
from scdjax.ops.resize import resize_nearest

_NOTEBOOK_SIDE = 480  # pixels of each of three pictures, which then fill a notebook's width


def _enlarged(found: Map, shape: Shape) -> np.ndarray:
    if found.blend is Blend.NEAREST:
        return resize_nearest(found.values[None], shape)[0]
    values = cv2.resize(found.values, shape[::-1]).reshape(*shape, *found.values.shape[2:])
    if found.blend is Blend.OFFSETS:
        values *= np.divide(shape, found.values.shape[:2], dtype=np.float32)[::-1]
    return values


@dataclasses.dataclass(frozen=True, eq=False)
class Result:
    """What `Detector.detect` returns. Every map has the first photo's frame and size, and is made when first read.

    As the last line of a notebook's cell, it shows both photos and the change.

    Example:
        >>> result = scdjax.load().detect("before.jpg", "after.jpg")  # doctest: +SKIP
        >>> result.before[result.mask]  # the changed pixels  # doctest: +SKIP
    """

    frames: tuple[Source, Source]
    alignment: Alignment
    """What was done before the network saw the pair: `status`, and the `warp` that the aligner found."""
    threshold: float
    prediction: Prediction
    """At the network's scale, with no batch axis."""
    ignored: np.ndarray | None = None
    """Bool: what the user left out. It is not `valid`, and in no score."""
    min_area: int = 0
    """Regions of fewer pixels are in neither `mask` nor `objects`."""
    is_part: bool = False
    """Whether it is a window of a larger result, so that a small region at its edge may not be a speck."""

    @property
    def shape(self) -> Shape:
        return self.alignment.warp.shape

    @cached_property
    def before(self) -> np.ndarray:
        """Uint8 RGB."""
        return self.frames[0].cropped(Window(0, 0, *self.shape)).pixels

    @cached_property
    def after(self) -> np.ndarray:
        """Uint8 RGB, in its own frame."""
        return self.frames[1].cropped(Window(0, 0, *self.frames[1].shape)).pixels

    @cached_property
    def warp(self) -> Warp:
        """The aligner's warp, corrected by the network's own flow if it gives one."""
        flow = self.prediction.flow
        return self.alignment.warp if flow is None else self.alignment.warp.refined(flow)

    @cached_property
    def valid(self) -> np.ndarray:
        """Bool: what was compared, which is the common view without what is `ignored`."""
        return self.warp.valid if self.ignored is None else self.warp.valid & ~self.ignored

    @property
    def scored(self) -> np.ndarray:
        """Bool: the pixels that count in scores. Only nodata and what is ignored do not: looking away gains nothing."""
        warp = self.warp
        scored = warp.valid | (~warp.visible if warp.has_data is None else ~warp.visible & warp.has_data)
        return scored if self.ignored is None else scored & ~self.ignored

    @property
    def flow(self) -> np.ndarray:
        """Float32 (height, width, 2): the pixel offsets dx, dy at which `after` shows each pixel."""
        return self.warp.flow

    @cached_property
    def probability(self) -> np.ndarray:
        """Float32, from 0 to 1, and 0 outside the common view."""
        full = self.prediction.probability.clip(0, 1)
        full = full if full.shape == self.shape else _enlarged(Map(full), self.shape)
        full *= self.valid
        return full

    @cached_property
    def mask(self) -> np.ndarray:
        """Bool: true is change."""
        return without_specks(self.probability > self.threshold, self.min_area, spare_edges=self.is_part)

    @cached_property
    def components(self) -> Components:
        """The connected regions of the mask."""
        return Components.of(self.mask)

    @cached_property
    def pieces(self) -> list[Piece]:
        """What is measured of each of the `components`."""
        if not self.mask.any():
            return []
        return pieces_of(self.components, self.probability, (self.before, self._moved), self.valid)

    @cached_property
    def objects(self) -> list[ChangedObject]:
        """The connected regions of the mask, largest first: each with `bbox`, `area`, `score`, `kind` and `polygon`."""
        return largest_first(ChangedObject.of([piece]) for piece in self.pieces)

    @cached_property
    def maps(self) -> dict[str, np.ndarray]:
        """Whatever else the network predicts, by name."""
        others = [name for name in self.prediction if name not in ("probability", "flow")]
        return {name: _enlarged(self.prediction[name], self.shape) for name in others}

    @cached_property
    def _moved(self) -> np.ndarray:
        return self.warp.apply(self.after)

    @cached_property
    def aligned(self) -> np.ndarray:
        """`after` in the frame of `before`, and black outside the common view."""
        image, valid = self._moved, self.warp.valid
        return image if valid.all() else cv2.bitwise_and(image, image, mask=valid.view(np.uint8))

    @cached_property
    def compared(self) -> float:
        """The share of the first photo that was compared."""
        return int(np.count_nonzero(self.valid)) / self.valid.size

    @cached_property
    def changed(self) -> float:
        """The share of the common view that is marked."""
        return int(np.count_nonzero(self.mask)) / max(int(np.count_nonzero(self.valid)), 1)

    @property
    def bands(self) -> str | None:
        """Which bands of a raster were compared, and how they were stretched. None for ordinary photos."""
        first, second = (frame.bands for frame in self.frames)
        return first if first == second else f"before: {first or 'as it is'}; after: {second or 'as it is'}"

    def cropped(self, window: Window) -> "Result":
        """The result within a window of the first photo."""
        before, after = self.frames
        source = self.warp.source_window(window)
        maps = {name: Map(x[window.slices], self.prediction[name].blend) for name, x in self.maps.items()}
        return Result(
            (before.cropped(window), after.cropped(source)),
            self.alignment._replace(warp=self.warp.cropped(window, source)),
            self.threshold,
            Prediction(self.probability[window.slices], **maps),
            None if self.ignored is None else self.ignored[window.slices],
            self.min_area,
            is_part=True,
        )

    def pictures(self, side: int, truth: np.ndarray | None = None) -> dict[str, np.ndarray]:
        """Before, after and the overlay by their captions, at most `side` pixels wide and high."""
        before, after = shrink_to(self.before, side), shrink_to(self.aligned, side)
        mask, valid = (resize_labels(x.view(np.uint8), before.shape) > 0 for x in (self.mask, self.valid))
        marked = overlay(before, mask, valid, None if truth is None else resize_labels(truth, before.shape))
        return {"before": before, "after" if self.warp.is_identity else "after, aligned": after, "overlay": marked}

    def __repr__(self) -> str:
        height, width = self.shape
        return (
            f"Result({width}x{height}, {self.changed:.1%} changed, {self.compared:.0%} compared, "
            f"{self.alignment.status})"
        )

    def _repr_png_(self) -> bytes:
        panorama = self.shape[1] > 2 * self.shape[0]
        pictures = list(self.pictures(_NOTEBOOK_SIDE * (2 if panorama else 1)).values())
        return encode(np.vstack(pictures) if panorama else np.hstack(pictures))
