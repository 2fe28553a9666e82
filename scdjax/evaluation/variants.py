"""Harder versions of a pair: corrupted, or seen by a camera that has turned. A pair's name seeds them."""

import dataclasses
import functools
import zlib

import numpy as np

from scdjax.data.pairs import Pair
from scdjax.geometry import camera, homography
from scdjax.geometry.perspective import random_turn
from scdjax.geometry.warp import Warp
from scdjax.images.frame import Frame
from scdjax.synthetic.corruptions import corrupt


def _generator(*parts: object) -> np.random.Generator:
    return np.random.default_rng(zlib.crc32(ascii(parts).encode()))


def corrupted(pair: Pair, kind: str, severity: int) -> Pair:
    """Each photo gets its own draw of the corruption."""

    def frames() -> tuple[Frame, Frame]:
        before, after = (
            dataclasses.replace(
                frame, pixels=corrupt(frame.pixels, kind, severity, _generator(pair.name, kind, severity, time))
            )
            for time, frame in enumerate(pair.frames())
        )
        return before, after

    return dataclasses.replace(pair, frames=frames)


def turned(pair: Pair, yaw: tuple[float, float], field_of_view: float, seed: int = 0) -> Pair:
    """The pair with its second photo turned, and its true flow. A pair without flow is taken to be aligned."""

    @functools.cache
    def turn() -> Warp:
        shape = pair.before().shape
        return Warp(random_turn(shape, yaw, field_of_view, _generator(pair.name, seed)), shape, shape)

    def frames() -> tuple[Frame, Frame]:
        before, after = pair.frames()
        after = after.resized(before.shape)
        back = Warp(np.linalg.inv(turn().homography), before.shape, before.shape, source_has_data=after.valid)
        return before, Frame(back.apply(after.pixels) * back.valid[..., None], back.valid)

    def flow() -> np.ndarray:
        shape = turn().shape
        pixels = camera.pixel_grid(shape)
        places = homography.transform(turn().homography, pixels + pair.flow() if pair.flow else pixels)
        return np.where(camera.in_frame(places, shape)[..., None], places - pixels, np.nan)

    return dataclasses.replace(pair, frames=frames, flow=flow)
