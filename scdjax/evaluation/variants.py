"""Harder versions of a pair: corrupted, or seen by a camera that has turned. A pair's name seeds them."""

import dataclasses
import functools
import zlib

import cv2
import numpy as np

from scdjax.data.pairs import Pair
from scdjax.geometry import camera, homography
from scdjax.geometry.perspective import random_turn
from scdjax.images.photos import resize_image
from scdjax.synthetic.corruptions import corrupt


def _generator(*parts: object) -> np.random.Generator:
    return np.random.default_rng(zlib.crc32(ascii(parts).encode()))


def corrupted(pair: Pair, kind: str, severity: int) -> Pair:
    """Each photo gets its own draw of the corruption."""
    return dataclasses.replace(
        pair,
        before=lambda: corrupt(pair.before(), kind, severity, _generator(pair.name, kind, severity, 0)),
        after=lambda: corrupt(pair.after(), kind, severity, _generator(pair.name, kind, severity, 1)),
    )


def turned(pair: Pair, yaw: tuple[float, float], field_of_view: float, seed: int = 0) -> Pair:
    """The pair with its second photo turned, and its true flow. A pair without flow is taken to be aligned."""

    @functools.cache
    def frame() -> tuple[tuple[int, ...], np.ndarray]:
        shape = pair.before().shape
        return shape, random_turn(shape, yaw, field_of_view, _generator(pair.name, seed))

    def after() -> np.ndarray:
        shape, turn = frame()
        return cv2.warpPerspective(resize_image(pair.after(), shape), turn, shape[1::-1])

    def flow() -> np.ndarray:
        shape, turn = frame()
        pixels = camera.pixel_grid(shape)
        places = homography.transform(turn, pixels + pair.flow() if pair.flow else pixels)
        return np.where(camera.in_frame(places, shape)[..., None], places - pixels, np.nan)

    return dataclasses.replace(pair, after=after, flow=flow)
