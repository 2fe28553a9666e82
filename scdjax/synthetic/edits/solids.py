"""Solids with pictures on them, and where rays meet them. Axes are the camera's; the ground is y = 0."""

import enum
from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np

from scdjax.geometry.camera import rotation
from scdjax.synthetic.edits.fields import resize
from scdjax.synthetic.edits.world import BOTH, FAINTEST_ALPHA
from scdjax.synthetic.render import FAR, unit_entry

MISS, FLOOR = -2, -1  # what a ray meets, if not the solid of some index
_ROW = 1024  # OpenCV samples rows of under 32,767 points
_MIP_LEVELS = 5


class Form(enum.Enum):
    BOX = enum.auto()
    BALL = enum.auto()
    CARD = enum.auto()
    """Upright and flat, with the outline of its picture's alpha."""


class Solid(NamedTuple):
    form: Form
    centre: np.ndarray
    half: np.ndarray
    """Half of its width, height and depth."""
    yaw: float
    picture: np.ndarray
    """RGB, or RGBA for a card."""
    times: tuple[int, ...] = BOTH
    is_plant: bool = False

    @property
    def to_unit(self) -> np.ndarray:
        """The matrix from offsets in the world to those in which the solid reaches from -1 to 1."""
        return (rotation(self.yaw).T / self.half[:, None]).astype(np.float32)

    def local(self, points: np.ndarray) -> np.ndarray:
        return self.to_unit @ (points - self.centre[:, None].astype(np.float32))


def sample(picture: np.ndarray, places: np.ndarray) -> np.ndarray:
    """The picture at (2, n) places from -1 to 1, mirrored beyond them."""
    count = places.shape[1]
    x, y = (
        np.resize((along + 1) * (length / 2) - 0.5, (count // _ROW + 1, _ROW)).astype(np.float32)
        for along, length in zip(places, picture.shape[1::-1], strict=True)
    )
    found = cv2.remap(picture, x, y, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REFLECT)
    return found.reshape(-1, *picture.shape[2:])[:count]


def sample_smoothly(picture: np.ndarray, places: np.ndarray, texels: np.ndarray) -> np.ndarray:
    """RGB without aliasing, where one pixel of the view covers so many `texels` (mip-mapping, Williams 1983)."""
    level = np.log2(np.maximum(texels, 1)).clip(0, _MIP_LEVELS)
    colours, picture = np.zeros((len(level), 3), np.float32), np.ascontiguousarray(picture[..., :3])
    for each in range(int(np.ceil(level.max())) + 1):
        if len(near := np.flatnonzero(np.abs(level - each) < 1)):
            colours[near] += (1 - np.abs(level[near] - each))[:, None] * sample(picture, places[:, near])
        picture = resize(picture, tuple(max(length // 2, 1) for length in picture.shape[:2]))
    return colours


def _entry(solid: Solid, origins: np.ndarray, directions: np.ndarray) -> np.ndarray:
    start, way = solid.local(origins), solid.to_unit @ directions
    if solid.form is not Form.CARD:
        return unit_entry(start, way, rounded=solid.form is Form.BALL)
    distance = -start[2] / np.where(way[2] == 0, np.float32(1e-9), way[2])
    places = start[:2] + distance * way[:2]
    meets = (distance > 0) & (np.abs(places).max(0) < 1)
    meets[meets] = sample(np.ascontiguousarray(solid.picture[..., 3]), places[:, meets]) > FAINTEST_ALPHA
    return np.where(meets, distance, np.float32(FAR))


def trace(solids: Sequence[Solid], origins: np.ndarray, directions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """What each ray meets first, and how far away. Rays are columns, and either part may be one that all share."""
    distance = np.where(directions[1] > 1e-3, -origins[1] / np.maximum(directions[1], 1e-3), np.float32(FAR))
    met = np.where(distance < FAR, FLOOR, MISS)
    ahead, squares = (origins * directions).sum(0), np.square(origins).sum(0)
    for index, solid in enumerate(solids):
        centre = solid.centre.astype(np.float32)
        along, apart = np.maximum(centre @ directions - ahead, 0), centre @ centre - 2 * centre @ origins + squares
        rays = np.flatnonzero(apart - along * along < np.float32(solid.half @ solid.half))  # its bounding sphere
        entry = _entry(solid, *(part if part.shape[1] == 1 else part[:, rays] for part in (origins, directions)))
        if len(rays):
            closer = entry < distance[rays]
            distance[rays[closer]], met[rays[closer]] = entry[closer], index
    return met, distance


def surface(solid: Solid, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For points on the solid: their places in its picture, and the unit normals."""
    local = solid.local(points)
    if solid.form is Form.BOX:
        face = np.abs(local).argmax(0)
        normal = np.sign(local) * (np.arange(3)[:, None] == face)
        places = np.stack([np.where(face == 0, local[2], local[0]), np.where(face == 1, local[2], local[1])])
    elif solid.form is Form.BALL:
        normal, places = local, np.stack([np.arctan2(local[0], -local[2]) * (2 / np.pi), local[1]])
    else:
        normal, places = np.stack([0.5 * local[0], 0.5 * local[1] - 0.3, -np.ones_like(local[0])]), local[:2]
        normal = normal * solid.half[:, None]  # as if it bulged towards the camera
    normal = solid.to_unit.T @ normal
    return places, normal / (np.linalg.norm(normal, axis=0) + 1e-9)
