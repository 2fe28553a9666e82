"""Events: changed objects that stay in one place, followed from photo to photo."""

import dataclasses
from collections.abc import Iterator
from typing import Any, NamedTuple

import cv2
import numpy as np

from scdjax.geometry.window import Window
from scdjax.inference.kinds import evidence_of_appearing
from scdjax.inference.objects import ChangedObject, Piece
from scdjax.inference.regions import Components, Region
from scdjax.inference.series.scene import Scene, distance, smoothed, widened

_MIN_OVERLAP = 0.5  # of a thing with itself in another photo
# A place shows the same thing if its distance to how that looked is at most this share of its distance to the
# background. Two passers-by must fail the first; a thing that has stayed gets the second, for other light and shadows.
_SAME_WHEN_NEW, _SAME_WHEN_SETTLED = 0.6, 1.0
_SETTLED = 3  # photos, until which an outline is cut down to what stays: a bag, without the hand that set it down
# What joins onto a known thing is a thing of its own from this share of the two, and not a head that nods. That area
# is kept between those of two squares, whose sides are given in errors of a mask.
_MIN_ADDITION, _ADDITION_SIDES = 0.1, (2, 6)
_MIN_HIDDEN = 2  # photos for which a thing may be covered or missed without ending, unless `persist` is more


@dataclasses.dataclass(frozen=True)
class Event(ChangedObject):
    """A changed object of a series, with the names of the `first` and the `last` photo that show the change.

    Example:
        >>> [(each.kind, each.first, each.last) for each in scdjax.series("gate", persist=3).events]  # doctest: +SKIP
    """

    first: str
    last: str

    def as_json(self) -> dict[str, Any]:
        """Its entry in events.json."""
        return super().as_json() | {"first": self.first, "last": self.last}


@dataclasses.dataclass(frozen=True)
class _Track:
    window: Window
    mask: np.ndarray
    look: np.ndarray
    """The window in the last photo that showed it, smoothed."""
    score: float
    evidence: float
    first: int
    last: int
    sightings: int = 1
    hidden: int = 0
    """For how many photos now."""

    @property
    def area(self) -> int:
        return int(np.count_nonzero(self.mask))

    def parts(self, where: np.ndarray) -> Iterator["_Track"]:
        """A track for each connected part of its pixels at which `where`, of the window's shape, is true."""
        for box, mask in Components.of(self.mask & where).masks():
            window = box.moved(self.window.top, self.window.left)
            yield dataclasses.replace(self, window=window, mask=mask, look=self.look[box.slices], score=0)

    def piece(self) -> Piece:
        y, x = np.argwhere(self.mask).mean(0) + self.window[:2] + 0.5
        return Piece(Region.of(self.window, self.mask), self.area, (x, y), self.score, self.evidence)


class _Photo:
    """One photo's scene, as the tracks ask about it."""

    def __init__(self, scene: Scene, number: int) -> None:
        self.scene, self.number = scene, number
        self.smooth, self._background = smoothed(scene.photo), smoothed(scene.background)
        self._objects, self._unchanged = Components.of(scene.mask), scene.valid & ~scene.mask
        self.taken = np.zeros_like(scene.mask)
        """The pixels of the tracks that it shows."""

    def share(self, where: np.ndarray, track: _Track) -> float:
        return np.count_nonzero(where[track.window.slices] & track.mask) / track.area

    def resembles(self, track: _Track) -> bool:
        place = track.window.slices
        within = (track.mask & self.scene.valid[place]).view(np.uint8)
        to_look, to_background = (
            cv2.mean(distance(self.smooth[place], other), within)[0] for other in (track.look, self._background[place])
        )
        return to_look <= to_background * (_SAME_WHEN_SETTLED if track.sightings >= _SETTLED else _SAME_WHEN_NEW)

    def object_area(self, part: _Track) -> int:
        """Of the object in which a connected, marked part lies."""
        return int(self._objects.areas[self._objects.labels[part.window.slices][part.mask][0] - 1])

    def sighted(self, track: _Track) -> _Track:
        """The track with this photo as its last."""
        scene, place, evidence = self.scene, track.window.slices, track.evidence
        if track.sightings < _SETTLED:
            evidence = evidence_of_appearing((scene.background, scene.photo), self._unchanged, track.window, track.mask)
        self.taken[place] |= track.mask
        return dataclasses.replace(
            track,
            look=np.where(scene.valid[place][..., None], self.smooth[place], track.look),
            score=max(track.score, float(scene.probability[place][track.mask].mean())),
            evidence=evidence,
            last=self.number,
            sightings=track.sightings + 1,
            hidden=0,
        )


class Events(NamedTuple):
    lasting: list[Event]
    left_early: list[Event]
    """What vanished before `persist` photos had shown it, and so is taken for a passer-by in the first photo."""


class Tracker:
    """Takes the scene of each usable photo after the first. It keeps only crops of the things that are in view."""

    def __init__(self, first: str, persist: int, min_area: int) -> None:
        self._names, self._persist, self._min_area = [first], persist, min_area
        self._tracks: list[_Track] = []
        self._ended, self._speck_area = Events([], []), 0

    def add(self, name: str, scene: Scene) -> None:
        photo = _Photo(scene, len(self._names))
        self._names.append(name)
        self._speck_area = scene.mask_error**2
        self._tracks = [each for track in self._tracks for each in self._follow(track, photo)]
        self._tracks += self._new_tracks(photo)

    def _follow(self, track: _Track, photo: _Photo) -> list[_Track]:
        """What becomes of a track: itself, those of its parts that stay, or nothing."""
        scene, place = photo.scene, track.window.slices
        if photo.share(scene.valid, track) < _MIN_OVERLAP and track.sightings >= self._persist:
            return [track]  # out of view
        free = scene.mask[place] & ~photo.taken[place]
        marked = np.count_nonzero(free & track.mask) >= _MIN_OVERLAP * track.area
        if track.sightings >= _SETTLED and marked and photo.resembles(track):
            return [photo.sighted(track)]
        parts = [
            part
            for part in track.parts(free)
            if part.area >= max(_MIN_OVERLAP * min(track.area, photo.object_area(part)), self._min_area)
            and photo.resembles(part)
        ]
        # A thing that the detector marks only in part, or not at all, has not changed for that.
        missed = not marked and track.sightings > 1 and self._rest_resembles(track, free, photo)
        if parts and not missed:
            self._end_rest(track, parts)
            return [photo.sighted(part) for part in parts]
        covered = photo.share(scene.mask, track) >= _MIN_OVERLAP and track.sightings > 1
        if (covered or missed) and track.hidden < max(self._persist, _MIN_HIDDEN):
            if missed:
                photo.taken[place] |= track.mask
            return [dataclasses.replace(track, hidden=track.hidden + 1)]
        self._end(track)
        return []

    @staticmethod
    def _rest_resembles(track: _Track, marked: np.ndarray, photo: _Photo) -> bool:
        return photo.resembles(dataclasses.replace(track, mask=track.mask & ~marked, sightings=0))

    def _end_rest(self, track: _Track, staying: list[_Track]) -> None:
        """Ends what is left of a track without the parts that stay, if that is most of it."""
        gone = np.ones_like(track.mask)
        for part in staying:
            gone[part.window.moved(-track.window.top, -track.window.left).slices] &= ~part.mask
        for rest in track.parts(gone):
            if rest.area > _MIN_OVERLAP * track.area:
                self._end(dataclasses.replace(rest, score=track.score))

    def _new_tracks(self, photo: _Photo) -> Iterator[_Track]:
        """Of what is marked and belongs to no track. The rim by which a mask overhangs a track is nothing new."""
        scene, error = photo.scene, photo.scene.mask_error
        fresh = scene.mask & scene.valid & ~photo.taken
        beside = widened(photo.taken, error)
        for window, mask in Components.of(fresh).masks():
            whole = _Track(window, mask, photo.smooth[window.slices], 0, 0, photo.number, photo.number, sightings=0)
            if not photo.share(beside, whole):
                yield photo.sighted(whole)
                continue
            least = np.clip(_MIN_ADDITION * photo.object_area(whole), *np.square(np.multiply(_ADDITION_SIDES, error)))
            yield from (photo.sighted(part) for part in whole.parts(~beside[window.slices]) if part.area >= least)

    def _end(self, track: _Track) -> None:
        if track.sightings < self._persist or track.area < self._min_area:
            return
        found = ChangedObject.of([track.piece()])
        event = Event(**vars(found), first=self._names[track.first], last=self._names[track.last])
        # A speck has too little outline for a kind, and so may be a scrap of what vanished.
        gone = event.kind == "vanished" or (event.kind == "changed" and event.area < self._speck_area)
        early = gone and track.first < self._persist
        (self._ended.left_early if early else self._ended.lasting).append(event)

    def finish(self) -> Events:
        """The events by their first photo, and then the largest first."""
        for track in self._tracks:
            self._end(track)
        self._tracks, places = [], {name: place for place, name in enumerate(self._names)}
        return Events(*(sorted(each, key=lambda e: (places[e.first], -e.area, e.bbox)) for each in self._ended))
