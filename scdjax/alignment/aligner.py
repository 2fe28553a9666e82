"""Coarse alignment: one homography from the first photo of a pair to the second.

Many SIFT matches that all fit one homography settle it. Otherwise deep features propose another, and judge both
against leaving the pair alone. Where they recognise nothing, SIFT on slanted views has the last try.
"""

from collections.abc import Callable
from functools import cached_property
from operator import attrgetter
from typing import Literal, NamedTuple

import cv2
import numpy as np

from scdjax.alignment import matching
from scdjax.alignment.matching import Fit, Keypoints
from scdjax.geometry.camera import intrinsics, rotation
from scdjax.geometry.homography import Homography, rescaling, shared_points, transform, warp_image
from scdjax.geometry.warp import Warp
from scdjax.images.frame import Frame

Describe = Callable[[np.ndarray], np.ndarray]
"""From an image to a map of deep features that covers it."""

SIDE = 560  # images are matched at the area of a square of this side; the lengths below are pixels there
STILL = 1.5  # a mean shift below this is no misalignment
TOLERANCE, DEEP_TOLERANCE = 3.0, 16.0
RATIO = 0.85
ENOUGH = 30  # inliers that chance does not produce
RECOGNISED = 0.035  # share of the first photo's cells that must find themselves in the second
ADVANTAGE = 2.3  # how many times as many must do so after a warp as before, for the warp to be worth it


class Alignment(NamedTuple):
    warp: Warp
    status: Literal["in_place", "aligned", "no_common_view"]


def in_place(before: Frame, after: Frame) -> Alignment:
    return Alignment(Warp.in_place(before.shape, after.shape).with_data(before.valid, after.valid), "in_place")


def _at_working_size(frame: Frame) -> Frame:
    factor = min(2.0, SIDE / np.sqrt(frame.shape[0] * frame.shape[1]))
    height, width = (max(16, round(length * factor)) for length in frame.shape)
    if frame.valid is not None:
        return frame.resized((height, width))
    return Frame(
        cv2.resize(frame.pixels, (width, height), interpolation=cv2.INTER_AREA if factor < 1 else cv2.INTER_CUBIC)
    )


class _Verdict(NamedTuple):
    recognised: float
    """The share of the two photos' cells whose best match, after the warp, lies at their own place."""
    homography: Homography
    matches: matching.Matches


_recognised = attrgetter("recognised")


class _Search:
    def __init__(self, before: Frame, after: Frame, describe: Describe) -> None:
        self.before, self.after, self.valid = before.filled(), after.filled(), (before.valid, after.valid)
        self.describe = describe
        self.shapes = before.shape, after.shape
        self.still = rescaling(*self.shapes)
        self.keypoints = matching.sift(self.before)

    def shift(self, homography: Homography) -> float:
        points = shared_points(homography, *self.shapes)
        return float(np.linalg.norm(transform(homography, points) - transform(self.still, points), axis=1).mean())

    def convincing(self, found: Fit, matches: matching.Matches) -> bool:
        """Whether the inliers are many, are most of the matches, and span the common view."""
        common = cv2.contourArea(cv2.convexHull(shared_points(found.homography, *self.shapes).astype(np.float32)))
        spanned = cv2.contourArea(cv2.convexHull(found.inliers[:, 0].astype(np.float32)))
        return len(found.inliers) >= max(2 * ENOUGH, 0.6 * len(matches)) and spanned > 0.4 * common

    def polish(self, homography: Homography) -> Homography | None:
        """Matches again once the viewpoint is undone, when SIFT finds far more. None if that confirms nothing."""
        matches = matching.mutual_matches(
            self.keypoints, matching.sift(warp_image(self.after, homography, self.before.shape)), RATIO
        )
        matches = matches[matching.errors(np.eye(3), matches) < 3 * DEEP_TOLERANCE]
        found = matching.fit(matches, TOLERANCE, (self.before.shape,) * 2)
        return homography @ found.homography if found and self.convincing(found, matches) else None

    @cached_property
    def cells(self) -> Keypoints:
        seen = np.ones(self.shapes[0], bool) if self.valid[0] is None else self.valid[0]
        return matching.cells(self.describe(self.before), self.before.shape, seen)

    def judge(self, homography: Homography) -> _Verdict:
        features = self.describe(warp_image(self.after, homography, self.before.shape))
        seen = Warp(homography, *self.shapes, source_has_data=self.valid[1]).valid
        cells = matching.cells(features, self.before.shape, seen)
        matches = matching.mutual_matches(self.cells, cells)
        near = np.count_nonzero(matching.errors(np.eye(3), matches) < 1.5 * DEEP_TOLERANCE)
        return _Verdict(2 * near / max(len(self.cells.places) + len(cells.places), 1), homography, matches)

    def improve(self, verdict: _Verdict) -> _Verdict:
        """Fits the deep matches that are left after a warp, and keeps the result if it is better."""
        matches = np.stack([verdict.matches[:, 0], transform(verdict.homography, verdict.matches[:, 1])], 1)
        free, turn = (fit(matches, DEEP_TOLERANCE, self.shapes) for fit in (matching.fit, matching.fit_turn))
        # Eight free numbers fit a few matches too well, and then go wild beyond them.
        found = free if free and (not turn or len(free.inliers) > 1.3 * len(turn.inliers)) else turn
        if found is None or np.median(matching.errors(verdict.homography, found.inliers)) < DEEP_TOLERANCE / 4:
            return verdict
        return max(verdict, self.judge(found.homography), key=_recognised)

    def run(self) -> Homography | None:
        matches = matching.mutual_matches(self.keypoints, matching.sift(self.after), RATIO)
        found = matching.fit(matches, TOLERANCE, self.shapes)
        if found and self.convincing(found, matches):
            return found.homography

        unmoved = self.judge(self.still)
        lies = (
            unmoved.recognised > RECOGNISED
            or np.count_nonzero(matching.errors(self.still, matches) < TOLERANCE) > ENOUGH / 2
        )
        guess = self.still if lies else None
        best = max([self.improve(unmoved), *([self.judge(found.homography)] if found else [])], key=_recognised)
        needed = max(ADVANTAGE * unmoved.recognised, 1.6 * RECOGNISED)
        if not lies and best.recognised < 2 * needed:
            # A wide lens stretches a turned view so much that deep features match only once it is roughly undone.
            first, second = (intrinsics(shape, 90) for shape in self.shapes)
            turns = (second @ rotation(yaw) @ np.linalg.inv(first) for yaw in (-25, 25))
            best = max([best, *(self.improve(self.judge(turn)) for turn in turns)], key=_recognised)
        if best.recognised > needed:
            guess = self.improve(best).homography
            if (polished := self.polish(guess)) is not None:
                return polished
        if lies:
            return guess
        if not found or len(found.inliers) < ENOUGH:
            ours, theirs = (matching.sift(image, tilted=True) for image in (self.before, self.after))
            found = matching.fit(matching.mutual_matches(ours, theirs, RATIO), TOLERANCE, self.shapes)
        if not found or len(found.inliers) < ENOUGH:
            return guess
        polished = self.polish(found.homography)
        return next(each for each in (polished, guess, found.homography) if each is not None)


def align(before: Frame, after: Frame, describe: Describe) -> Alignment:
    """A pair that is aligned already, or that shares no view, is mapped frame onto frame."""
    unmoved = in_place(before, after)
    if np.array_equal(before.pixels, after.pixels):
        return unmoved
    search = _Search(_at_working_size(before), _at_working_size(after), describe)
    homography = search.run()
    if homography is None:
        return unmoved._replace(status="no_common_view")
    if search.shift(homography) < STILL:
        return unmoved
    warp = Warp(homography, *search.shapes).resized(before.shape, after.shape)
    return Alignment(warp.with_data(before.valid, after.valid), "aligned")
