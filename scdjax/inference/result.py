"""What a detector finds in a pair."""

import dataclasses
from functools import cached_property

import cv2
import numpy as np

from scdjax.alignment.aligner import Alignment
from scdjax.geometry import homography
from scdjax.geometry.camera import in_frame, pixel_grid

_BAND = 16  # rows of flow computed at once, so that the temporaries stay in the cache


@dataclasses.dataclass(frozen=True)
class Result:
    """Every map has the frame and size of `before`, and is computed when first asked for."""

    before: np.ndarray
    after: np.ndarray
    alignment: Alignment
    threshold: float
    _output: np.ndarray
    """At the network's scale: the probability and, from a network that aligns, the residual flow."""

    @property
    def warped(self) -> bool:
        """Whether `after` had to be moved or resized to lie on `before`."""
        return self.alignment.status == "aligned" or self._learned_flow or self.before.shape != self.after.shape

    @property
    def _learned_flow(self) -> bool:
        return self._output.shape[-1] > 1

    @cached_property
    def valid(self) -> np.ndarray:
        """Bool: the common view, where `after` shows the pixel too."""
        if self._learned_flow:
            return in_frame(self.flow + pixel_grid(self.before.shape), self.after.shape)
        return homography.overlap(self.alignment.homography, self.before.shape, self.after.shape)

    @cached_property
    def probability(self) -> np.ndarray:
        """Float32, from 0 to 1, and 0 outside the common view."""
        full = cv2.resize(np.ascontiguousarray(self._output[..., 0]).clip(0, 1), self.before.shape[1::-1])
        full *= self.valid
        return full

    @cached_property
    def mask(self) -> np.ndarray:
        """Bool: true is change."""
        return self.probability > self.threshold

    @cached_property
    def flow(self) -> np.ndarray:
        """Float32 (height, width, 2): the pixel offsets dx, dy at which `after` shows each pixel."""
        height, width = self.before.shape[:2]
        flow = np.zeros((height, width, 2), np.float32)
        if self._learned_flow:
            scale = np.array([width / self._output.shape[1], height / self._output.shape[0]], np.float32)
            flow = cv2.resize(self._output[..., 1:] * scale, (width, height))
        grid = pixel_grid((_BAND, width))
        for top in range(0, height if self.warped else 0, _BAND):
            band = flow[top : top + _BAND]
            places = grid[: len(band)]
            np.subtract(homography.transform(self.alignment.homography, places + band), places, out=band)
            grid[..., 1] += _BAND
        return flow

    @cached_property
    def aligned(self) -> np.ndarray:
        """`after` in the frame of `before`, and black outside the common view."""
        if not self.warped:
            return self.after
        if self._learned_flow:
            places = self.flow + pixel_grid(self.before.shape)
            image = cv2.remap(self.after, places, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
        else:
            image = homography.warp_image(self.after, self.alignment.homography, self.before.shape)
        return cv2.bitwise_and(image, image, mask=self.valid.view(np.uint8))
