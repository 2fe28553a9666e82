"""The warp of a pair with parallax."""

import dataclasses
from typing import NamedTuple

import cv2
import numpy as np

from scdjax.alignment.dense.epipolar import Parallax
from scdjax.alignment.dense.filling import fill_smoothly
from scdjax.alignment.dense.occlusion import find_occlusion
from scdjax.alignment.dense.rectification import Polar, Rectification, sample, sample_region
from scdjax.alignment.dense.stereo import match_rows
from scdjax.alignment.dense.texture import Texture, texture
from scdjax.alignment.evidence import Grey, Region
from scdjax.alignment.settings import AlignmentSettings
from scdjax.alignment.working_pair import WorkingPair
from scdjax.geometry.camera import pixel_grid
from scdjax.geometry.homography import transform
from scdjax.geometry.warp import Warp


class _Field(NamedTuple):
    """How many pixels outwards from the epipole each pixel of the first frame is displaced."""

    shift: Grey
    verified: Region
    hidden: Region

    @property
    def known(self) -> Region:
        return self.verified | self.hidden

    def over(self, other: "_Field") -> "_Field":
        """This field, and the other where this one is not verified and the other is, or neither knows."""
        keep = self.verified | (self.hidden & ~other.verified)
        return _Field(*(np.where(keep, mine, theirs) for mine, theirs in zip(self, other, strict=True)))


def follow_depth(pair: WorkingPair, parallax: Parallax, textures: tuple[Texture, Texture]) -> Warp:
    """Matches along epipolar lines, and fills in what is not verified from its surroundings.

    A coarse search over a wide range finds the surfaces that SIFT missed, and a fine one their outlines. A last one,
    around the result, finds slanted and faint surfaces such as the ground.
    """
    settings, polar = pair.settings, Polar.about(parallax.epipole, pair.before.shape)
    scale = settings.coarse_step
    faint = texture(pair.before, settings, scale), texture(pair.after, settings, scale)

    def search(images: tuple[Texture, Texture], start: float | Grey, reach: float, step: float, known: Grey) -> _Field:
        grid = Rectification.covering(polar, reach, step, settings)
        return _search(pair, parallax, images, grid, start, known)

    sparse = _from_matches(parallax, pair.before.shape)
    expected = fill_smoothly(sparse.shift, sparse.verified)
    middle, reach = _search_range([sparse], settings)
    coarse = search(faint, middle, reach + settings.coarse_margin, scale, expected)
    expected = fill_smoothly(coarse.over(sparse).shift, coarse.verified | sparse.verified)
    fine = search(textures, *_search_range([sparse, coarse], settings), 1, expected)

    # A coarse window reaches over the edge of a surface, and of a new object.
    inner = cv2.erode(coarse.verified.view(np.uint8), np.ones((settings.flow_window,) * 2, np.uint8)) > 0
    nowhere = np.zeros_like(inner)
    field = fine.over(_Field(coarse.shift, inner & ~fine.hidden, nowhere))
    expected = cv2.GaussianBlur(fill_smoothly(field.shift, field.known), None, settings.guide_sigma)
    guided = search(textures, expected, settings.guided_reach, 1, expected)
    field = fine.over(_Field(guided.shift, guided.verified & ~fine.hidden, nowhere)).over(field)

    residual = polar.directions * fill_smoothly(field.shift, field.known)[..., None]
    warp = Warp(parallax.homography, *pair.shapes, residual)
    reach = _search_range([field if field.verified.any() else sparse], settings)[1]
    reach = min(2 * reach, settings.max_rim * settings.working_side)
    hidden = field.hidden | (_near_edge(warp.in_view, (reach * polar.directions).astype(np.float32)) & ~field.verified)
    warp = dataclasses.replace(warp, visibility=(~hidden).astype(np.float32))
    return warp.with_data(pair.before.valid, pair.after.valid)


def _near_edge(in_view: Region, offsets: np.ndarray) -> Region:
    """Where a pixel, were it at another depth, would be out of view or hidden by something that only one photo has."""
    grid = pixel_grid(in_view.shape)
    ends = (cv2.remap(in_view.view(np.uint8), grid + way * offsets, None, cv2.INTER_NEAREST) for way in (-1, 1))
    return np.minimum(*ends) == 0


def _from_matches(parallax: Parallax, shape: tuple[int, int]) -> _Field:
    field = _Field(np.zeros(shape, np.float32), np.zeros(shape, bool), np.zeros(shape, bool))
    x, y = np.rint(parallax.matches[:, 0]).astype(int).clip(0, np.subtract(shape[::-1], 1)).T
    field.shift[y, x], field.verified[y, x] = parallax.shifts, True
    return field


def _search_range(fields: list[_Field], settings: AlignmentSettings) -> tuple[float, float]:
    """The middle of the verified shifts, and how far to search either side of it."""
    percentiles = settings.parallax_percentile, 100 - settings.parallax_percentile
    ends = [np.percentile(field.shift[field.verified], percentiles) for field in fields if field.verified.any()]
    low, high = float(np.min(ends)), float(np.max(ends))
    return (low + high) / 2, (high - low) / 2 + settings.parallax_margin


def _search(
    pair: WorkingPair,
    parallax: Parallax,
    textures: tuple[Texture, Texture],
    grid: Rectification,
    start: float | Grey,
    expected: Grey,
) -> _Field:
    """Matches within the grid's reach of `start`."""
    settings, here, cells = pair.settings, grid.places(), grid.cells()

    def rectified(shift: Grey) -> Grey:
        return cv2.remap(shift, here, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)

    offset = rectified(start) if isinstance(start, np.ndarray) else start
    second = textures[1].at(transform(parallax.homography, grid.places(offset)))
    disparity = match_rows(textures[0].at(here), second, grid.reach, rectified(expected - start) / grid.step, settings)
    occlusion = find_occlusion(disparity, settings, near_moves_outwards=parallax.near_moves_outwards)
    shift = occlusion.shift
    if isinstance(offset, np.ndarray):  # the second photo was shifted by the offset at the match's far end
        columns = (np.arange(shift.shape[1]) + shift).clip(0, shift.shape[1] - 1)
        offset = np.take_along_axis(offset, np.rint(columns).astype(np.int32), 1)
    shift = sample(shift * grid.step + offset, cells, cv2.INTER_NEAREST)
    return _Field(shift, sample_region(disparity.verified, cells), sample_region(occlusion.hidden, cells))
