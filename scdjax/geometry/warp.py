"""The `Warp`: where the second photo of a pair shows each pixel of the first."""

import dataclasses
import math
from functools import cached_property
from typing import Self

import cv2
import numpy as np
from jaxtyping import Bool, Float

from scdjax.geometry import homography as homographies
from scdjax.geometry.camera import in_frame, pixel_grid
from scdjax.geometry.homography import Homography
from scdjax.geometry.window import Shape, Window

_ROWS_AT_ONCE = 16  # of flow, so that the temporaries stay in the CPU's cache
_FULL = 255
_KERNEL_REACH = 2  # pixels beside a point that bilinear sampling may touch


@dataclasses.dataclass(frozen=True, eq=False)
class Warp:
    """A mapping from the pixels (x, y) of a first frame to those of a second, the source.

    A pixel p lands at `homography(p + residual(p))`, so this is a homography, a dense field, or both.

    Example:
        >>> shift = np.array([[1.0, 0, 2], [0, 1, 0], [0, 0, 1]])
        >>> warp = Warp(shift, shape=(1, 4), source_shape=(1, 4))
        >>> warp.valid
        array([[ True,  True, False, False]])
        >>> warp.apply(np.uint8([[10, 20, 30, 40]]))[warp.valid]
        array([30, 40], dtype=uint8)
    """

    homography: Homography
    shape: Shape
    source_shape: Shape
    residual: Float[np.ndarray, "y x 2"] | None = None
    """Offsets dx, dy in pixels of the first frame, on a grid of any size that covers it."""
    certainty: Float[np.ndarray, "y x"] | None = None
    """From 0 to 1, on a grid of any size. None is certain everywhere."""
    has_data: Bool[np.ndarray, "h w"] | None = None
    """`Frame.valid` of the first frame."""
    source_has_data: Bool[np.ndarray, "y x"] | None = None
    """`Frame.valid` of the source."""
    visibility: Float[np.ndarray, "y x"] | None = None
    """Below a half where a pixel is not to be compared, as when the source has a nearer surface in front of it. On a
    grid of any size. None is visible everywhere."""

    @classmethod
    def in_place(cls, shape: Shape, source_shape: Shape) -> Self:
        """The warp that lays frame on frame."""
        return cls(homographies.rescaling(shape, source_shape), shape, source_shape)

    @classmethod
    def from_flow(cls, flow: np.ndarray, source_shape: Shape, confidence: np.ndarray | None = None) -> Self:
        """The warp of a dense field (height, width, 2) of offsets dx, dy."""
        return cls(np.eye(3), flow.shape[:2], source_shape, flow.astype(np.float32), confidence)

    @property
    def moves(self) -> bool:
        """Whether it does more than lay frame on frame."""
        unmoved = homographies.rescaling(self.shape, self.source_shape)
        return self.residual is not None or not np.allclose(self.homography, unmoved)

    @property
    def is_identity(self) -> bool:
        return self.shape == self.source_shape and not self.moves

    def with_data(self, has_data: np.ndarray | None, source_has_data: np.ndarray | None) -> Self:
        """The same mapping, between frames that hold data only where these maps are true."""
        return dataclasses.replace(self, has_data=has_data, source_has_data=source_has_data)

    def resized(self, shape: Shape, source_shape: Shape) -> Self:
        """The same mapping between the two frames at other sizes. It is yet to be told where those hold data."""
        homography = homographies.resized(self.homography, (self.shape, self.source_shape), (shape, source_shape))
        residual = None if self.residual is None else self.residual * _factors(self.shape, shape)
        return type(self)(homography, shape, source_shape, residual, self.certainty, visibility=self.visibility)

    def source_window(self, window: Window) -> Window:
        """The part of the source that a window of the first frame needs: at least one pixel."""
        if self.is_identity:
            return window
        reach = _KERNEL_REACH + (0 if self.residual is None else math.ceil(np.abs(self.residual).max()))
        top, left, height, width = window.grown(reach)
        corners = np.array([(x, y) for x in (left, left + width) for y in (top, top + height)], float)
        places = homographies.transform(self.homography, corners)[:, ::-1].clip(0, np.subtract(self.source_shape, 1))
        first, last = np.floor(places.min(0)).astype(int), np.ceil(places.max(0)).astype(int)
        return Window(*first.tolist(), *(last - first + 1).tolist())

    def cropped(self, window: Window, source_window: Window) -> Self:
        """The same mapping between parts of the two frames."""
        into, out_of = np.eye(3), np.eye(3)
        into[:2, 2], out_of[:2, 2] = (window.left, window.top), (-source_window.left, -source_window.top)

        def part(field: np.ndarray | None) -> np.ndarray | None:
            if field is None:
                return None
            return homographies.warp_image(field, homographies.rescaling(self.shape, field.shape) @ into, window.shape)

        return type(self)(
            out_of @ self.homography @ into,
            window.shape,
            source_window.shape,
            part(self.residual),
            part(self.certainty),
            None if self.has_data is None else self.has_data[window.slices],
            None if self.source_has_data is None else self.source_has_data[source_window.slices],
            part(self.visibility),
        )

    def refined(self, flow: Float[np.ndarray, "y x 2"]) -> Self:
        """This warp corrected by a flow from the first frame to the warped source, in the flow's own pixels."""
        residual = flow * _factors(flow.shape, self.shape)
        if self.residual is not None:
            earlier = cv2.resize(self.residual, flow.shape[1::-1])
            residual += _sample(earlier, flow)
        return dataclasses.replace(self, residual=residual)

    @cached_property
    def flow(self) -> Float[np.ndarray, "h w 2"]:
        """The offsets dx, dy at which the source shows each pixel."""
        height, width = self.shape
        if self.residual is None:
            flow = np.zeros((height, width, 2), np.float32)
        else:
            flow = cv2.resize(self.residual, (width, height))
        grid = pixel_grid((_ROWS_AT_ONCE, width))
        for top in range(0, 0 if self.is_identity else height, _ROWS_AT_ONCE):
            rows = flow[top : top + _ROWS_AT_ONCE]
            places = grid[: len(rows)]
            np.subtract(homographies.transform(self.homography, places + rows), places, out=rows)
            grid[..., 1] += _ROWS_AT_ONCE
        return flow

    @cached_property
    def in_view(self) -> Bool[np.ndarray, "h w"]:
        """Which pixels land within the source's frame."""
        if self.residual is None:
            return homographies.overlap(self.homography, self.shape, self.source_shape)
        in_view, grid = np.empty(self.shape, bool), pixel_grid((_ROWS_AT_ONCE, self.shape[1]))
        for top in range(0, self.shape[0], _ROWS_AT_ONCE):
            rows = self.flow[top : top + _ROWS_AT_ONCE]
            in_view[top : top + _ROWS_AT_ONCE] = in_frame(rows + grid[: len(rows)], self.source_shape)
            grid[..., 1] += _ROWS_AT_ONCE
        return in_view

    @cached_property
    def visible(self) -> Bool[np.ndarray, "h w"]:
        """Which pixels are in view, and not hidden there."""
        if self.visibility is None:
            return self.in_view
        return self.in_view & (cv2.resize(self.visibility, self.shape[::-1]) >= 0.5)

    @cached_property
    def valid(self) -> Bool[np.ndarray, "h w"]:
        """The common view: the visible pixels that hold data, and land on pixels of the source that do."""
        valid = self.visible if self.has_data is None else self.visible & self.has_data
        if self.source_has_data is None:
            return valid
        return valid & (self.apply(self.source_has_data.view(np.uint8) * np.uint8(_FULL)) == _FULL)

    @cached_property
    def confidence(self) -> Float[np.ndarray, "h w"]:
        """How far the flow can be trusted, from 0 to 1. It is 0 outside the common view."""
        certainty = 1 if self.certainty is None else cv2.resize(self.certainty, self.shape[::-1])
        return self.valid.astype(np.float32) * certainty

    def apply(self, source: np.ndarray) -> np.ndarray:
        """A map of `source_shape`, sampled bilinearly into the first frame. Only `valid` pixels have a meaning."""
        if self.is_identity:
            return source
        if self.residual is None:
            return homographies.warp_image(source, self.homography, self.shape)
        return _sample(source, self.flow)


def _factors(shape: tuple[int, ...], new: tuple[int, ...]) -> np.ndarray:
    """By which offsets dx, dy grow when a frame is resized."""
    return np.array([new[1] / shape[1], new[0] / shape[0]], np.float32)


def _sample(source: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    return cv2.remap(source, offsets, None, cv2.INTER_LINEAR | cv2.WARP_RELATIVE_MAP, borderMode=cv2.BORDER_REPLICATE)
