"""Finding a photo that was cut out of the other.

Both photos are matched at one area, which can leave a small crop and its place too far apart in scale for SIFT.
"""

import cv2
import numpy as np

from scdjax.alignment.evidence import Grey, detail
from scdjax.alignment.proposal import Proposal
from scdjax.alignment.settings import AlignmentSettings
from scdjax.alignment.working_pair import WorkingPair
from scdjax.geometry.homography import Homography, jacobian, resized, shared_points
from scdjax.images.frame import Frame


def crop_stage(pair: WorkingPair) -> Proposal | None:
    """The place where a much smaller photo lies in the larger, pixel for pixel, by normalised cross-correlation."""
    settings, photos = pair.settings, pair.photos
    small, large = sorted(photos, key=lambda photo: np.prod(photo.shape))
    if not _differ_in_size(pair) or np.greater(small.shape, large.shape).any():
        return None
    factor = min(1.0, settings.crop_search_side / np.sqrt(np.prod(large.shape)))
    shapes = [(round(photo.shape[0] * factor), round(photo.shape[1] * factor)) for photo in (small, large)]
    if min(shapes[0]) < settings.min_crop_length:
        return None
    crop, whole = (_detail(photo.resized(shape), settings) for photo, shape in zip((small, large), shapes, strict=True))
    place = _locate(crop, whole, settings)
    if place is None:
        return None
    # Sizes were rounded, so the shift is taken between the middles, and the photos keep their scale exactly.
    middle = (place + np.divide(shapes[0][::-1], 2)) * np.divide(large.shape, shapes[1])[::-1]
    shift = np.eye(3)
    shift[:2, 2] = (middle - np.divide(small.shape[::-1], 2)) * (1 if small is photos[0] else -1)
    return Proposal(pair.warp(resized(shift, (photos[0].shape, photos[1].shape), pair.shapes)), conclusive=True)


def shows_a_crop(pair: WorkingPair, homography: Homography) -> bool:
    """Whether by this homography the smaller photo is nearer to a crop of the larger than to a shrunk copy."""
    if not _differ_in_size(pair):
        return False
    shapes = pair.photos[0].shape, pair.photos[1].shape
    homography = resized(homography, pair.shapes, shapes)
    centre = shared_points(homography, *shapes, pair.settings.lattice_side).mean(0)
    growth = abs(np.linalg.det(jacobian(homography, centre)))
    return bool(abs(np.log(growth)) < abs(np.log(growth * np.prod(shapes[0]) / np.prod(shapes[1]))))


def _differ_in_size(pair: WorkingPair) -> bool:
    smaller, larger = sorted(np.prod(photo.shape) for photo in pair.photos)
    return bool(larger >= pair.settings.min_crop_ratio * smaller)


def _detail(frame: Frame, settings: AlignmentSettings) -> Grey:
    found = detail(cv2.cvtColor(frame.filled(), cv2.COLOR_RGB2GRAY).astype(np.float32), settings)
    return found if frame.valid is None else found * frame.valid


def _locate(crop: Grey, whole: Grey, settings: AlignmentSettings) -> np.ndarray | None:
    """The (x, y) of the crop's first pixel, if one place matches well and no other nearly as well."""
    rim = settings.crop_rim
    crop = crop[rim : -rim or None, rim : -rim or None]
    height, width = crop.shape
    energy = cv2.boxFilter(whole**2, -1, (width, height), anchor=(0, 0))[: 1 - height or None, : 1 - width or None]
    floor = settings.plain_contrast**2
    scores = cv2.matchTemplate(whole, crop, cv2.TM_CCORR) / crop.size
    scores /= np.sqrt((energy + floor) * (np.mean(crop**2) + floor))
    _, best, _, (x, y) = cv2.minMaxLoc(scores)
    place = np.array([x + _peak_offset(scores[y], x), y + _peak_offset(scores[:, x], y)])
    cv2.circle(scores, (x, y), settings.crop_peak_radius, 0, cv2.FILLED)
    distinct = 1 - best < settings.crop_ratio**2 * (1 - scores.max())
    return place - rim if best > settings.min_crop_correlation and distinct else None


def _peak_offset(scores: np.ndarray, peak: int) -> float:
    """From a maximum to the top of the parabola through it and its neighbours."""
    if not 0 < peak < len(scores) - 1:
        return 0.0
    left, top, right = scores[peak - 1 : peak + 2]
    curvature = left - 2 * top + right
    return float((left - right) / (2 * curvature)) if curvature else 0.0
