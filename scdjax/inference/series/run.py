"""Going through a series: each photo is read, screened, aligned and compared, and then let go."""

import collections
import dataclasses
import datetime
import logging
import numbers
import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from tqdm import tqdm

from scdjax.alignment.aligner import DOUBTS, Alignment, in_place
from scdjax.errors import UserError, listing
from scdjax.images.frame import Frame
from scdjax.images.georeference import Georeference
from scdjax.images.reading import read_frame, read_frames
from scdjax.inference.detector import Detector
from scdjax.inference.open_pair import OpenPair
from scdjax.inference.result import Result
from scdjax.inference.reuse import Reference, ReusingDetector
from scdjax.inference.series import scene as scenes
from scdjax.inference.series.events import Event, Tracker
from scdjax.inference.series.order import Shot
from scdjax.inference.series.reference import first_usable
from scdjax.inference.series.screening import ELSEWHERE, Look, share_a_view

log = logging.getLogger(__name__)
AGAINST = ("first", "previous")
_RECENT = 9  # usable photos whose median look is the usual one


class SeriesPhoto(NamedTuple):
    """One line of a series' timeline."""

    name: str
    time: datetime.datetime | None
    passed_over: str | None = None
    """Why it was not used."""
    changed: float | None = None
    """As a share of what was compared. None for the reference, and for a photo that was passed over."""
    common_view: float | None = None
    move: str | None = None


@dataclasses.dataclass(frozen=True)
class Series:
    """What `scdjax.series` returns. Events lie in the frame of the `reference`, the first usable photo.

    Example:
        >>> unusable = [photo.name for photo in scdjax.series("gate").photos if photo.passed_over]  # doctest: +SKIP
    """

    events: list[Event]
    photos: list[SeriesPhoto]
    """All, in their order: `name`, `time`, `changed`, `common_view`, `move`, and why one was `passed_over`."""
    reference: str
    left_early: list[Event]
    """What vanished before `persist` photos had shown it, and so is taken for a passer-by in the first photo."""
    georeference: Georeference | None = None

    def __repr__(self) -> str:
        return f"Series({len(self.photos)} photos, {len(self.events)} events)"


OnPhoto = Callable[[SeriesPhoto, np.ndarray, Result | None], None]
"""Takes each usable photo with its pixels in the reference's frame, and its result unless it is the reference."""


def check_options(against: str, persist: int) -> None:
    if against not in AGAINST:
        raise UserError(f"against is {against!r}. Choose one of: {', '.join(AGAINST)}.")
    if not isinstance(persist, numbers.Integral) or persist < 1:
        raise UserError(f"persist is {persist!r}. It is a number of photos, 1 or more.")


class _Run:
    def __init__(self, detector: Detector, shots: Sequence[Shot], against: str) -> None:
        self._aligns, self._against = detector.aligner is not in_place, against
        self._detector = ReusingDetector(detector)
        self.start = first_usable(shots, detector.bands, lambda *pair: self._aligned(*pair) is not None)
        self._shot = shots[self.start]
        self.first = self._latest = Reference.of(read_frame(self._shot.source, bands=detector.bands))
        path = Path(self._shot.source) if isinstance(self._shot.source, str | os.PathLike) else None
        self._ignored = None
        if detector.ignore:
            detector.ignore.check_names([self._shot.name], "the first usable photo,")
            self._ignored = detector.ignore.on(self.first, path, self._shot.name)
        self._unseen: np.ndarray | None = None
        self._looks = collections.deque([Look.of(self.first)], _RECENT)

    def _aligned(self, before: Frame, after: Frame) -> Alignment | None:
        """None if the two share no view."""
        alignment = self._detector.aligner(before, after)
        if not share_a_view(before, after, alignment if self._aligns else None):
            return None
        return alignment._replace(status="in_place") if alignment.status in DOUBTS else alignment

    def _read(self, shot: Shot) -> tuple[Frame, Frame]:
        """The reference and the photo. Rasters are stretched and laid on one grid as a pair."""
        if self.first.bands is None:
            return self.first, read_frames(self.first, shot.source)[1]
        first, frame = read_frames(self._shot.source, shot.source, bands=self._detector.bands)
        return self.first if np.array_equal(first.pixels, self.first.pixels) else first, frame

    def compare(self, shot: Shot, *, before_start: bool) -> Result | str:
        """The result, or why the photo is passed over."""
        try:
            first, frame = self._read(shot)
        except UserError as error:
            return str(error)
        if fault := (look := Look.of(frame)).fault(Look.usual(self._looks)):
            return fault
        if before_start:
            return f"{ELSEWHERE}, or too unlike the photos after it"
        # The reference comes first, so that errors do not add up; the latest photo is more alike after long.
        alignment = self._aligned(first, frame)
        if alignment is None and self._latest is not self.first:
            alignment = self._aligned(self._latest, frame)
        if alignment is None:
            return ELSEWHERE
        before, ignored = first, self._ignored
        if self._against == "previous" and self._unseen is not None:
            before, ignored = self._latest, self._unseen if ignored is None else self._unseen | ignored
        (result,) = self._detector.compare_many([OpenPair(before, frame, ignored, alignment)])
        self._remember(result, look)
        return result

    def _remember(self, result: Result, look: Look) -> None:
        seen = result.warp.valid
        pixels = result.aligned if seen.all() else np.where(seen[..., None], result.aligned, self._latest.pixels)
        self._latest, self._unseen = Reference.of(dataclasses.replace(self.first, pixels=pixels)), ~seen
        self._looks.append(look)
        if (shown := self._detector.last_input) is not None and self.first.valid is None:
            self._latest.sizes[shown.shape[:2]] = Frame(shown)  # the very pixels whose features are kept


def follow(
    detector: Detector, shots: Sequence[Shot], against: str, persist: int, on_photo: OnPhoto | None = None
) -> Series:
    """`scdjax.series` explains the options."""
    check_options(against, persist)
    run = _Run(detector, shots, against)
    reference = shots[run.start]
    tracker, photos, scene = Tracker(reference.name, persist, detector.min_area), [], None
    for place, shot in enumerate(tqdm(shots, "Comparing", leave=False, disable=None)):
        photo = SeriesPhoto(shot.name, shot.time)
        if place == run.start:
            photos.append(photo)
            continue
        result = run.compare(shot, before_start=place < run.start)
        if isinstance(result, str):
            log.warning("Passed over %s: %s", shot.name, result)
            photos.append(photo._replace(passed_over=result))
            continue
        photos.append(
            photo._replace(changed=result.changed, common_view=result.compared, move=result.alignment.summary())
        )
        if on_photo and scene is None:  # only now is it certain that there is a series
            on_photo(photos[run.start], run.first.pixels, None)
        if on_photo:
            on_photo(photos[-1], result.aligned, result)
        scene = scenes.against_first(result) if against == "first" else scenes.against_previous(result, scene)
        tracker.add(shot.name, scene)
    _check_enough(photos, reference.name, persist)
    events = tracker.finish()
    return Series(events.lasting, photos, reference.name, events.left_early, run.first.georeference)


def _check_enough(photos: Sequence[SeriesPhoto], reference: str, persist: int) -> None:
    faults = [f"{photo.name}: {photo.passed_over}" for photo in photos if photo.passed_over]
    compared = len(photos) - len(faults) - 1
    if not compared:
        raise UserError(f"No photo can be compared with {reference}. Give photos of one place:{listing(faults)}")
    if len(faults) > compared + 1:
        log.warning(
            "Most photos were passed over. If %s is the odd one, or the camera was moved, split the folder.", reference
        )
    if compared < persist:
        log.warning(
            "Nothing can stay for %d photos, since only %d follow the first. Lower --persist.", persist, compared
        )
