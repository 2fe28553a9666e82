"""A small ray tracer for the generated street: sun, shadows, clouds, seasons and a noisy camera."""

import dataclasses
import functools

import cv2
import numpy as np

from scdjax.synthetic.street import PAVEMENT_EDGE, ROAD_HALF_WIDTH, Kind, Solid

FAR = 1e4
_GROUND, _SKY = -1, -2
_FOLIAGE = np.array([(0.25, 0.5, 0.15), (0.15, 0.33, 0.12), (0.62, 0.4, 0.12), (0.45, 0.42, 0.36)], np.float32)


@dataclasses.dataclass(frozen=True)
class Hits:
    """What each ray meets: an index into the solids, or a negative number for the ground and the sky."""

    solid: np.ndarray
    distance: np.ndarray
    points: np.ndarray


def _entry(solid: Solid, origins: np.ndarray, directions: np.ndarray) -> np.ndarray:
    """The distance at which each ray, a column of the arguments, enters the solid; FAR where it misses."""
    centre, half = np.array((solid.centre, solid.half), np.float32)[..., None]
    return unit_entry((origins - centre) / half, directions / half, rounded=solid.rounded)


def unit_entry(o: np.ndarray, d: np.ndarray, *, rounded: bool) -> np.ndarray:
    """The same for the unit ball, or the cube around it, and rays from the origins `o` in the directions `d`."""
    if rounded:
        a, b = (d * d).sum(0), (o * d).sum(0)
        gap = b * b - a * ((o * o).sum(0) - 1)
        near, meets = (-b - np.sqrt(np.maximum(gap, 0))) / a, gap > 0
    else:
        inverse = 1 / np.where(d == 0, np.float32(1e-9), d)
        middle, reach = -o * inverse, np.abs(inverse)
        near = (middle - reach).max(0)
        meets = near < (middle + reach).min(0)
    return np.where(meets & (near > 0), near, np.float32(FAR))


def trace(solids: list[Solid], origins: np.ndarray, directions: np.ndarray) -> Hits:
    """Rays are columns: (3, n), or (3, 1) for an origin or a direction that all share."""
    distance = np.where(directions[1] > 1e-3, -origins[1] / np.maximum(directions[1], 1e-3), np.float32(FAR))
    nearest = np.where(distance < FAR, _GROUND, _SKY)
    origins, directions = np.broadcast_arrays(origins, directions)
    # Only rays that pass through a solid's bounding sphere get the exact test.
    centres = np.array([solid.centre for solid in solids], np.float32)
    along = centres @ directions - (origins * directions).sum(0)
    apart = np.square(centres).sum(1)[:, None] - 2 * centres @ origins + np.square(origins).sum(0)
    for index, solid in enumerate(solids):
        rays = np.flatnonzero(apart[index] - np.square(np.maximum(along[index], 0)) < np.square(solid.half).sum())
        entry = _entry(solid, origins[:, rays], directions[:, rays])
        closer = entry < distance[rays]
        distance[rays[closer]], nearest[rays[closer]] = entry[closer], index
    return Hits(nearest, distance, origins + distance * directions)


def classes(solids: list[Solid], hits: Hits) -> np.ndarray:
    side = np.abs(hits.points[0])
    ground = np.select([side < ROAD_HALF_WIDTH, side < PAVEMENT_EDGE], [Kind.ROAD, Kind.PAVEMENT], Kind.VEGETATION)
    kinds = np.array([*(solid.kind for solid in solids), Kind.SKY, Kind.ROAD])
    return np.where(hits.solid == _GROUND, ground, kinds[hits.solid]).astype(np.uint8)


@functools.cache
def _noise_table() -> np.ndarray:
    """A periodic texture with a 1/f spectrum, as natural surfaces have."""
    frequency = np.hypot(*np.meshgrid(np.fft.fftfreq(256), np.fft.fftfreq(256)))
    white = np.fft.fft2(np.random.RandomState(0).standard_normal((256, 256)))
    table = np.fft.ifft2(white / (frequency + 0.02) * np.exp(-8 * frequency)).real
    return (table / table.std()).astype(np.float32)


def _noise(u: np.ndarray, v: np.ndarray, shape: tuple[int, int]) -> np.ndarray:
    u, v = (np.mod(x, 256).astype(np.float32).reshape(shape) for x in (u, v))
    return cv2.remap(_noise_table(), u, v, cv2.INTER_LINEAR, borderMode=cv2.BORDER_WRAP).ravel()


def _stripes(x: np.ndarray, period: np.ndarray | float, duty: np.ndarray | float, blur: np.ndarray) -> np.ndarray:
    """1 in the middle `duty` of each period, with edges as soft as a pixel is wide."""
    return np.clip(0.5 + (duty / 2 - np.abs(np.mod(x / period, 1) - 0.5)) * period / blur, 0, 1) * (
        np.asarray(duty) > 0
    )


def _surface(solids: list[Solid], hits: Hits, foliage: np.ndarray, shape: tuple[int, int]) -> tuple[np.ndarray, ...]:
    """The colour and the normal at each hit."""

    def field(name: str) -> np.ndarray:
        return np.array([getattr(solid, name) for solid in solids], np.float32).T[..., np.maximum(hits.solid, 0)]

    kind, on_ground, half = classes(solids, hits), hits.solid == _GROUND, field("half")
    local = (hits.points - field("centre")) / half
    normal = np.where(field("rounded"), local / half, np.sign(local) * (np.abs(local) == np.abs(local).max(0)))
    normal = np.where(on_ground, np.array([[0], [-1], [0]], np.float32), normal)
    normal /= np.sqrt(np.square(normal).sum(0)) + 1e-9
    corner = (local + 1) * half
    u = np.where(on_ground, hits.points[0], np.where(np.abs(normal[0]) > 0.7, corner[2], corner[0]))
    v = np.where(on_ground, hits.points[2], np.where(np.abs(normal[1]) > 0.7, corner[2], corner[1]))
    blur = hits.distance * (2.5 / shape[1])
    period, duty = field("period"), field("duty")
    trim = _stripes(u, period[0], duty[0], blur) * _stripes(v, period[1], duty[1], blur)
    colour = field("colour") * (1 - trim) + field("trim") * 0.6 * trim
    dashes = _stripes(u + 50, 100.0, 0.002, blur) * _stripes(v, 4.0, 0.5, blur)
    slabs = _stripes(u, 1.0, 0.92, blur) * _stripes(v, 1.0, 0.92, blur)
    colour = np.where(kind == Kind.ROAD, 0.3 + 0.5 * dashes, colour)
    colour = np.where(kind == Kind.PAVEMENT, 0.38 + 0.17 * slabs, colour)
    colour = np.where(kind == Kind.VEGETATION, foliage[:, None], colour)
    # Each solid, and each street, shows its own part of the noise table.
    offset = 997 * np.where(on_ground, solids[0].half[1], half[1])
    grain = _noise(14 * u + offset, 14 * v + 3 * offset, shape) / (1 + 3 * blur)
    return colour * (1 + np.where(kind == Kind.VEGETATION, 0.35, 0.17) * grain), normal


def photograph(
    solids: list[Solid], hits: Hits, directions: np.ndarray, shape: tuple[int, int], rng: np.random.Generator
) -> np.ndarray:
    """The hits as an RGB image, in a light, weather and season drawn from `rng`."""
    azimuth, elevation = rng.uniform(0, 2 * np.pi), rng.uniform(0.45, 1.25)
    sun = np.array([[np.sin(azimuth)], [-np.tan(elevation)], [np.cos(azimuth)]], np.float32) * np.float32(
        np.cos(elevation)
    )
    clear = rng.uniform(0.1, 1)
    colour, normal = _surface(solids, hits, _FOLIAGE[rng.integers(len(_FOLIAGE))], shape)
    direct = np.maximum((normal * sun).sum(0), 0)
    facing = np.flatnonzero((direct > 0) & (hits.solid != _SKY))
    direct[facing] *= trace(solids, (hits.points + 0.02 * normal)[:, facing].astype(np.float32), sun).solid < 0
    lit = colour * (0.95 - 0.4 * clear - 0.1 * normal[1] + 0.9 * clear * direct)

    up, drift = np.maximum(-directions[1], 0), rng.uniform(0, 256, 2)
    across, along = 14 * directions[::2] / (up + 0.25) + drift[:, None]
    clouds = _noise(across, along, shape)
    cover = np.clip(0.3 * clouds + 1.2 - 1.2 * clear + 0.3 * (1 - up), 0, 1)
    sky = np.array([[0.3], [0.52], [0.9]]) * (1 - cover) + (0.85 + 0.03 * clouds) * cover
    haze = 1 - np.exp(-hits.distance / rng.uniform(120, 500))
    image = (lit * (1 - haze) + sky * haze).T.reshape(*shape, 3)

    warmth = rng.uniform(-0.14, 0.14)
    image = np.maximum(image * rng.uniform(0.6, 1.3) * np.array([1 + warmth, 1, 1 - warmth]), 0) ** rng.uniform(
        0.75, 1.15
    )
    image = cv2.GaussianBlur(image.astype(np.float32), (3, 3), 0.55)
    image += rng.uniform(0.003, 0.012) * rng.standard_normal(image.shape, np.float32)
    return (255 * image.clip(0, 1) + 0.5).astype(np.uint8)
