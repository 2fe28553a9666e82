"""The judge: which of the stages' proposals to follow, if any."""

from collections.abc import Callable, Iterable

import numpy as np

from scdjax.alignment.proposal import Proposal
from scdjax.alignment.working_pair import WorkingPair
from scdjax.geometry.homography import Homography, shared_points, transform
from scdjax.geometry.warp import Warp

Judge = Callable[[WorkingPair, Iterable[Proposal]], Warp | None]
"""Chooses the warp of a pair, or None if its photos share no view. A stage runs only when its proposal is asked for."""


def judge(pair: WorkingPair, proposals: Iterable[Proposal]) -> Warp | None:
    """The first conclusive proposal, or else the first of any kind. A negligible move is not made."""
    chosen = None
    for proposal in proposals:
        if chosen is None or proposal.conclusive:
            chosen = proposal.warp
        if proposal.conclusive:
            break
    if chosen is None:
        return pair.warp(pair.unmoved) if pair.already_aligned() else None
    return pair.warp(pair.unmoved) if mean_shift(pair, chosen.homography) < pair.settings.min_shift else chosen


def mean_shift(pair: WorkingPair, homography: Homography) -> float:
    """How far a homography moves the common view from where laying frame on frame puts it."""
    points = shared_points(homography, *pair.shapes, pair.settings.lattice_side)
    return float(np.linalg.norm(transform(homography, points) - transform(pair.unmoved, points), axis=1).mean())
