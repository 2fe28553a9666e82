"""The `Aligner`: stages each propose a warp from the first photo of a pair to the second, and a judge chooses."""

import dataclasses
from collections.abc import Callable, Sequence
from typing import Literal, NamedTuple

import numpy as np

from scdjax.alignment.dense.refinement import Refined, refine_densely
from scdjax.alignment.judge import Judge, judge
from scdjax.alignment.proposal import Stage
from scdjax.alignment.settings import DEFAULTS, AlignmentSettings
from scdjax.alignment.stages import GRID_STAGES, STAGES
from scdjax.alignment.summary import describe_move
from scdjax.alignment.working_pair import Features, Photo, WorkingPair, at_working_size, on_one_grid
from scdjax.geometry.warp import Warp

Refinement = Callable[[WorkingPair, Warp], Warp]
"""Improves on the warp that the judge chose, after the dense stage, as a flow does with `Warp.refined`."""
DOUBTS = {
    "no_common_view": "seem to share no view, and were compared as they lie",
    "too_far_apart": "were taken from viewpoints too far apart, so only the parts that match were compared",
}
"""What to tell a user of two photos with such a status."""


class Alignment(NamedTuple):
    """Where the second photo shows each pixel of the first, and how that was decided."""

    warp: Warp
    status: Literal["in_place", "aligned", "too_far_apart", "no_common_view"]
    """For `in_place` and `no_common_view`, the warp lays frame on frame. For `too_far_apart`, its common view is only
    what was verified, which may be nothing."""

    def summary(self) -> str:
        """What was done to the second photo, such as "moved by 12 px and rotated by 3.1 degrees"."""
        if self.status == "aligned":
            return describe_move(self.warp)
        if self.status == "too_far_apart":
            return "viewpoints too far apart; only what matches was compared"
        if self.status == "no_common_view":
            return "no common view found; compared in place"
        return "left in place" if self.warp.shape == self.warp.source_shape else "resized and left in place"


def in_place(before: Photo, after: Photo) -> Alignment:
    """The alignment that lays frame on frame. Its warp is yet to be told where they hold data."""
    return Alignment(Warp.in_place(before.shape, after.shape), "in_place")


@dataclasses.dataclass(frozen=True)
class Aligner:
    """Aligns pairs of photos. It keeps nothing between calls, so threads may share one.

    Args:
        settings: every number that the result depends on.
        features: from a uint8 image to a map (y, x, c) of deep features. With None, SIFT works alone.
        stages: what proposes warps, in order.
        grid_stages: what does so for two georeferenced photos on one grid.
        judge: what chooses among them.
        refinements: what improves on its choice, in order.

    Example:
        >>> from scdjax.images.frame import Frame
        >>> from scdjax.synthetic.scenes import scene
        >>> photo = scene(2, 256).before
        >>> Aligner()(Frame(photo[:, :-12]), Frame(photo[:, 12:])).summary()
        'moved by 12 px'
    """

    settings: AlignmentSettings = DEFAULTS
    features: Features | None = None
    _: dataclasses.KW_ONLY
    stages: Sequence[Stage] = STAGES
    grid_stages: Sequence[Stage] = GRID_STAGES
    judge: Judge = judge
    refinements: Sequence[Refinement] = ()

    def __call__(self, before: Photo, after: Photo) -> Alignment:
        """The alignment of two photos. Its warp is yet to be told where they hold data: see `Warp.with_data`."""
        unmoved = in_place(before, after)
        first, second = (at_working_size(photo, self.settings) for photo in (before, after))
        if np.array_equal(first.pixels, second.pixels):
            return unmoved
        pair = WorkingPair(first, second, self.settings, self.features, (before, after))
        stages = self.grid_stages if on_one_grid(before, after) else self.stages
        warp = self.judge(pair, filter(None, (stage(pair) for stage in stages)))
        refined = refine_densely(pair, warp) if self.settings.dense else Refined(warp)
        if (warp := refined.warp) is None:
            return unmoved._replace(status="no_common_view")
        if refined.too_far_apart:
            return Alignment(warp.resized(before.shape, after.shape), "too_far_apart")
        for refine in self.refinements:
            warp = refine(pair, warp)
        return Alignment(warp.resized(before.shape, after.shape), "aligned") if warp.moves else unmoved
