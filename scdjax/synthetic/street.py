"""A random street of boxes and ellipsoids at two times. Lengths are metres; y points down, the ground is y = 0."""

import colorsys
import dataclasses
import enum

import numpy as np

Vector = tuple[float, float, float]
ROAD_HALF_WIDTH, PAVEMENT_EDGE = 3.5, 6.0


class Kind(enum.IntEnum):
    """The semantic classes."""

    SKY = 0
    ROAD = 1
    PAVEMENT = 2
    VEGETATION = 3
    BUILDING = 4
    VEHICLE = 5
    OBJECT = 6


@dataclasses.dataclass(frozen=True)
class Solid:
    kind: Kind
    centre: Vector
    half: Vector
    colour: Vector
    trim: Vector
    """The colour of its windows or stripes, which repeat at `period` and fill `duty` of it, across and up."""
    period: tuple[float, float] = (1.0, 1.0)
    duty: tuple[float, float] = (0.0, 0.0)
    rounded: bool = False

    def moved(self, x: float, z: float) -> "Solid":
        return dataclasses.replace(self, centre=(self.centre[0] + x, self.centre[1], self.centre[2] + z))


def _paint(rng: np.random.Generator, saturation: float = 0.8) -> Vector:
    return colorsys.hsv_to_rgb(rng.random(), rng.uniform(0, saturation), rng.uniform(0.25, 0.9))


def _building(rng: np.random.Generator, x: float, z: float, half_x: float, half_z: float) -> Solid:
    height = rng.uniform(2, 8)
    period, duty = (rng.uniform(1.3, 3), rng.uniform(2, 3.2)), (rng.uniform(0.3, 0.8), rng.uniform(0.35, 0.65))
    return Solid(
        Kind.BUILDING, (x, -height, z), (half_x, height, half_z), _paint(rng, 0.45), _paint(rng, 0.3), period, duty
    )


def _tree(rng: np.random.Generator, x: float, z: float) -> list[Solid]:
    radius, trunk, bark, leaf = rng.uniform(0.9, 1.8), rng.uniform(1, 1.5), (0.3, 0.22, 0.15), (0.0, 0.0, 0.0)
    crown = Solid(
        Kind.VEGETATION, (x, -2 * trunk - radius, z), (radius, 1.2 * radius, radius), leaf, leaf, rounded=True
    )
    return [Solid(Kind.OBJECT, (x, -trunk, z), (0.15, trunk, 0.15), bark, bark), crown]


def _thing(rng: np.random.Generator) -> list[Solid]:
    """Something that may come and go, standing at the origin: a car, a van, a sign, a crate or a heap."""
    colour, trim, dark = _paint(rng), _paint(rng), (0.08, 0.09, 0.11)
    choice = rng.random()
    if choice < 0.4:
        length, cabin = rng.uniform(1.7, 2.4), rng.choice([0.3, 0.3, 0.65])
        wheels = [Solid(Kind.VEHICLE, (0, -0.3, end * 0.6 * length), (0.92, 0.3, 0.3), dark, dark) for end in (-1, 1)]
        return [
            Solid(Kind.VEHICLE, (0, -0.6, 0), (0.9, 0.35, length), colour, trim, (1.3, 0.7), (0.3, 0.25)),
            Solid(
                Kind.VEHICLE,
                (0, -0.95 - cabin, 0),
                (0.8, cabin, 0.6 * length),
                colour,
                dark,
                (0.9, 2 * cabin),
                (0.8, 0.7),
            ),
            *wheels,
        ]
    period, duty = (rng.uniform(0.25, 0.8), rng.uniform(0.25, 0.8)), (rng.choice([0.5, 1.0]), rng.uniform(0.3, 0.7))
    x, y, z = rng.uniform(0.45, 1.2, 3)
    if choice < 0.55:
        board = Solid(Kind.OBJECT, (0, -1.6 - 0.7 * y, 0), (x, 0.7 * y, 0.06), colour, trim, period, duty)
        return [Solid(Kind.OBJECT, (0, -0.8, 0), (0.06, 0.8, 0.06), dark, dark), board]
    return [Solid(Kind.OBJECT, (0, -0.9 * y, 0), (x, y, z), colour, trim, period, duty, rounded=choice > 0.82)]


def street(rng: np.random.Generator, heading: float) -> tuple[list[Solid], list[Solid], list[Solid]]:
    """What stays, what is there only before, and what only after. Things gather around `heading`, in degrees."""
    stays = [_building(rng, x, rng.uniform(38, 50), 7, 4) for x in (-14, 0, 14)]
    for side in (-1, 1):
        z = -12.0
        while z < 36:
            half = rng.uniform(2.5, 6)
            if rng.random() < 0.85:
                stays.append(_building(rng, side * rng.uniform(11.5, 15), z + half, 4, half))
            if rng.random() < 0.5:
                stays += _tree(rng, side * rng.uniform(6, 7), z + rng.uniform(0, 2 * half))
            z += 2 * half + rng.uniform(0, 2)

    def placed(thing: list[Solid], nearest: float) -> list[Solid]:
        angle, distance = np.radians(heading + rng.uniform(-38, 38)), nearest * rng.uniform(1, 2)
        return [solid.moved(np.clip(distance * np.sin(angle), -6.5, 6.5), distance * np.cos(angle)) for solid in thing]

    before: list[Solid] = []
    after: list[Solid] = []
    for _ in range(rng.integers(2, 5)):
        stays += placed(_thing(rng), 7.0)
    for _ in range(rng.integers(2, 4)):
        thing = _thing(rng)
        for time in ([before], [after], [before, after])[rng.choice(3, p=(0.4, 0.4, 0.2))]:  # vanishes, appears, moves
            time += placed(thing, 2.6 + max(solid.half[2] for solid in thing))
    return stays, before, after
