"""A pair at the size at which it is matched, with the features that the stages and the judge share."""

from collections.abc import Callable
from typing import NamedTuple, Protocol

import cv2
import numpy as np
from jaxtyping import Float

from scdjax.alignment import matching
from scdjax.alignment.fitting import fit_homography
from scdjax.alignment.matching import Keypoints, Matches, reprojection_errors
from scdjax.alignment.settings import AlignmentSettings
from scdjax.geometry.homography import Homography, rescaling, shared_points, transform, warp_image
from scdjax.geometry.warp import Warp
from scdjax.geometry.window import Shape
from scdjax.images.frame import Frame
from scdjax.images.georeference import Georeference

Features = Callable[[np.ndarray], np.ndarray]
"""From a uint8 image to a map (y, x, c) of deep features that covers it."""


class Photo(Protocol):
    """What alignment needs of a photo: a `Frame`, or a raster that is read only when it is resized."""

    @property
    def shape(self) -> Shape: ...

    @property
    def georeference(self) -> Georeference | None: ...

    def resized(self, shape: Shape) -> Frame: ...


class Recognition(NamedTuple):
    """How well deep features recognise the first photo in the second, once that is warped by `homography`."""

    homography: Homography
    share: float
    """Of the two photos' cells, those whose best match lies at their own place."""
    matches: Matches
    """Between the first photo and the warped second."""
    places: Float[np.ndarray, "n 2"]
    """Of the first photo's cells that are recognised."""
    cells: tuple[Keypoints, ...] = ()
    """Of the first photo and of the warped second."""


def at_working_size(photo: Photo, settings: AlignmentSettings) -> Frame:
    """The photo at about the area at which it is matched."""
    factor = min(settings.max_enlargement, settings.working_side / np.sqrt(photo.shape[0] * photo.shape[1]))
    height, width = (
        min(max(round(length * factor), settings.min_working_length), settings.max_working_length)
        for length in photo.shape
    )
    if factor < 1:
        return photo.resized((height, width))
    frame = photo.resized(photo.shape)
    valid = None if frame.valid is None else frame.resized((height, width)).valid
    return Frame(cv2.resize(frame.filled(), (width, height), interpolation=cv2.INTER_CUBIC), valid)


def on_one_grid(before: Photo, after: Photo) -> bool:
    """Whether the photos have been laid on each other by their georeferences."""
    return before.georeference is not None and after.georeference is not None and before.shape == after.shape


class WorkingPair:
    """Two frames of the working size. One thread uses it, for one alignment.

    Attributes:
        before, after: the frames, with their nodata filled from the nearest pixels.
        photos: the two at their own size, if they are not the frames themselves.
        unmoved: the homography that lays frame on frame.
        keypoints: the SIFT keypoints of `before`.
        matches: the SIFT matches between the two.
        fit: the homography that most of those agree on, if there is one.
    """

    def __init__(
        self,
        before: Frame,
        after: Frame,
        settings: AlignmentSettings,
        features: Features | None = None,
        photos: tuple[Photo, Photo] | None = None,
    ) -> None:
        self.before, self.after = (Frame(frame.filled(), frame.valid) for frame in (before, after))
        self.settings, self.photos = settings, photos or (before, after)
        self.features = features if max(before.shape) <= settings.max_deep_aspect * min(before.shape) else None
        self.shapes = before.shape, after.shape
        self.unmoved = rescaling(*self.shapes)
        self.keypoints = self.sift(self.before)
        self.matches = self.match(self.keypoints, self.sift(self.after))
        self.fit = fit_homography(self.matches, settings.sift_tolerance, self.shapes, settings)
        self._cells: Keypoints | None = None
        self._recognitions: dict[bytes, Recognition] = {}

    def sift(self, frame: Frame, *, tilted: bool = False) -> Keypoints:
        """The SIFT keypoints of a frame, where it holds data."""
        keypoints = matching.sift(frame.pixels, self.settings, tilted=tilted)
        return matching.clear_of_nodata(keypoints, frame.valid, self.settings.nodata_distance)

    def match(self, first: Keypoints, second: Keypoints) -> Matches:
        """The matches between two sets of SIFT keypoints."""
        return matching.mutual_matches(first, second, self.settings.sift_ratio, self.settings)

    def warp(self, homography: Homography) -> Warp:
        """A homography between the two frames, as a warp that knows where they hold data."""
        return Warp(homography, *self.shapes).with_data(self.before.valid, self.after.valid)

    def mean_shift(self, homography: Homography) -> float:
        """How far a homography moves the common view from where laying frame on frame puts it."""
        points = shared_points(homography, *self.shapes, self.settings.lattice_side)
        return float(np.linalg.norm(transform(homography, points) - transform(self.unmoved, points), axis=1).mean())

    def recognise(self, homography: Homography) -> Recognition:
        """Matches deep features after a warp. Without features, nothing is recognised."""
        if self.features is None:
            return Recognition(homography, 0.0, np.zeros((0, 2, 2)), np.zeros((0, 2)))
        if (key := homography.tobytes()) not in self._recognitions:
            self._recognitions[key] = self._recognise(homography, self.features)
        return self._recognitions[key]

    def _recognise(self, homography: Homography, features: Features) -> Recognition:
        settings, shape = self.settings, self.before.shape
        if self._cells is None:
            valid = np.ones(shape, bool) if self.before.valid is None else self.before.valid
            self._cells = matching.cells(features(self.before.pixels), valid, settings)
        valid = Warp(homography, *self.shapes, source_has_data=self.after.valid).valid
        cells = matching.cells(features(warp_image(self.after.pixels, homography, shape)), valid, settings)
        matches = matching.mutual_matches(self._cells, cells, settings.deep_ratio, settings)
        places = matches[reprojection_errors(np.eye(3), matches) < settings.recognition_radius, 0]
        share = 2 * len(places) / max(len(self._cells.places) + len(cells.places), 1)
        return Recognition(homography, share, matches, places, (self._cells, cells))

    def already_aligned(self) -> bool:
        """Whether the pair is roughly aligned: by its georeferences, or with enough matches at their own place."""
        settings = self.settings
        in_place = np.count_nonzero(reprojection_errors(self.unmoved, self.matches) < settings.sift_tolerance)
        return bool(
            on_one_grid(*self.photos)
            or in_place > settings.min_inliers_in_place
            or self.recognise(self.unmoved).share > settings.min_recognised_in_place
        )
