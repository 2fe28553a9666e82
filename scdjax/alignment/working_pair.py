"""A pair at the size at which it is matched, with the features that the stages and the judge share."""

from collections.abc import Callable
from typing import NamedTuple, Protocol

import cv2
import numpy as np

from scdjax.alignment import matching
from scdjax.alignment.fitting import fit_homography
from scdjax.alignment.matching import Keypoints, Matches, reprojection_errors
from scdjax.alignment.settings import AlignmentSettings
from scdjax.geometry.homography import Homography, rescaling, warp_image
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


def at_working_size(photo: Photo, settings: AlignmentSettings) -> Frame:
    """The photo at about the area at which it is matched."""
    factor = min(settings.max_enlargement, settings.working_side / np.sqrt(photo.shape[0] * photo.shape[1]))
    height, width = (max(settings.min_working_length, round(length * factor)) for length in photo.shape)
    if factor < 1:
        return photo.resized((height, width))
    frame = photo.resized(photo.shape)
    if frame.valid is not None:
        return frame.resized((height, width))
    return Frame(cv2.resize(frame.pixels, (width, height), interpolation=cv2.INTER_CUBIC))


class WorkingPair:
    """Two frames of the working size. One thread uses it, for one alignment.

    Attributes:
        before, after: the frames, with their nodata filled from the nearest pixels.
        unmoved: the homography that lays frame on frame.
        keypoints: the SIFT keypoints of `before`.
        matches: the SIFT matches between the two.
        fit: the homography that most of those agree on, if there is one.
    """

    def __init__(
        self, before: Frame, after: Frame, settings: AlignmentSettings, features: Features | None = None
    ) -> None:
        self.before, self.after = (Frame(frame.filled(), frame.valid) for frame in (before, after))
        self.settings, self.features = settings, features
        self.shapes = before.shape, after.shape
        self.unmoved = rescaling(*self.shapes)
        self.keypoints = matching.sift(self.before.pixels, settings)
        self.matches = self.match(self.keypoints, matching.sift(self.after.pixels, settings))
        self.fit = fit_homography(self.matches, settings.sift_tolerance, self.shapes, settings)
        self._cells: Keypoints | None = None
        self._recognitions: dict[bytes, Recognition] = {}

    def match(self, first: Keypoints, second: Keypoints) -> Matches:
        """The matches between two sets of SIFT keypoints."""
        return matching.mutual_matches(first, second, self.settings.sift_ratio, self.settings)

    def warp(self, homography: Homography) -> Warp:
        """A homography between the two frames, as a warp that knows where they hold data."""
        return Warp(homography, *self.shapes).with_data(self.before.valid, self.after.valid)

    def recognise(self, homography: Homography) -> Recognition:
        """Matches deep features after a warp. Without features, nothing is recognised."""
        if self.features is None:
            return Recognition(homography, 0.0, np.zeros((0, 2, 2)))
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
        near = np.count_nonzero(reprojection_errors(np.eye(3), matches) < settings.recognition_radius)
        return Recognition(homography, 2 * near / max(len(self._cells.places) + len(cells.places), 1), matches)

    def already_aligned(self) -> bool:
        """Whether enough SIFT matches or deep features lie at their own place for the pair to be roughly aligned."""
        settings = self.settings
        in_place = np.count_nonzero(reprojection_errors(self.unmoved, self.matches) < settings.sift_tolerance)
        return bool(
            in_place > settings.min_inliers_in_place
            or self.recognise(self.unmoved).share > settings.min_recognised_in_place
        )
