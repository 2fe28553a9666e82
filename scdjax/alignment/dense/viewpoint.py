"""Whether two photos were taken from viewpoints too far apart to compare them."""

import numpy as np

from scdjax.alignment.dense.motion import coherent, undone
from scdjax.alignment.matching import Keypoints, reprojection_errors
from scdjax.alignment.working_pair import WorkingPair
from scdjax.geometry.camera import intrinsics
from scdjax.geometry.homography import Homography

_ZOOMS = 64  # steps of 7%


def viewpoints_differ(pair: WorkingPair, homography: Homography, verified_share: float) -> bool:
    """Whether too little matches, and the camera went far: the homography is slanted, or matches lie far off it.

    A turn, a zoom, other light and any amount of change show neither sign.
    """
    settings = pair.settings
    if verified_share >= settings.min_slanted_share:
        return False
    matches = pair.matches[coherent(pair.matches, homography, settings)]
    off_plane, slanted = reprojection_errors(np.eye(3), undone(matches, homography)), slant(pair, homography)
    far, farther = (np.count_nonzero(off_plane > least) for least in (settings.far_parallax, settings.wide_parallax))
    deep = (
        far >= max(settings.min_fit_matches, settings.far_share * len(matches)) or farther >= settings.min_fit_matches
    )
    if deep or slanted > settings.least_far_slant:
        return not pair.already_aligned()
    stepped = verified_share < settings.min_comparable_share and slanted > settings.step_slant and pair.fit is not None
    return stepped and not pair.already_aligned() and alike(pair, homography)


def alike(pair: WorkingPair, homography: Homography) -> bool:
    """Whether deep features find the same things in both photos, so that neither change nor light is why few match."""
    return likeness_after(pair, homography) >= pair.settings.min_likeness


def likeness_after(pair: WorkingPair, homography: Homography) -> float:
    """With the warp or without it: a warp that fits the background alone can push the near things out of view."""
    views = (pair.recognise(each).cells for each in (homography, pair.unmoved))
    return max((_likeness(cells, pair.settings.elsewhere) for cells in views if cells), default=0.0)


def _likeness(photos: tuple[Keypoints, ...], elsewhere: float) -> float:
    """How well cells match the other photo, as a share of how well they match elsewhere in their own."""
    first, second = photos

    def within(cells: Keypoints) -> float:
        apart = np.linalg.norm(cells.places[:, None] - cells.places, axis=-1) > elsewhere
        return (cells.descriptors @ cells.descriptors.T * apart).max(1).mean()

    cosines = first.descriptors @ second.descriptors.T
    return float((cosines.max(0).mean() + cosines.max(1).mean()) / max(within(first) + within(second), 1e-6))


def slant(pair: WorkingPair, homography: Homography) -> float:
    """How far a homography is from any turn and zoom of the camera, for which this is 1.

    It is the least condition number of the homography between rays, over guessed lenses.
    """
    settings, conditions = pair.settings, []
    zooms = np.ones((_ZOOMS, 3, 1))
    zooms[:, :2, 0] = np.geomspace(settings.min_scale, settings.max_scale, _ZOOMS)[:, None]
    for field_of_view in settings.turn_fields_of_view:
        first, second = (intrinsics(shape, field_of_view) for shape in pair.shapes)
        for lens in (second, pair.unmoved @ first):  # a photo may have been resized to another aspect ratio
            conditions.append(np.linalg.cond(zooms * (np.linalg.inv(lens) @ homography @ first)).min())
    return float(min(conditions))
