"""Perceptual fingerprints, by which a model recognises the pairs that it was trained on.

A photo is shrunk to a square grid, which is folded along its four axes of symmetry: each value is the mean of eight
cells. Flips and right-angle rotations then change nothing. Only the low bits of each value are kept. They are enough to
measure a small difference, and together with the folding they leave no picture to look at.

Recompressing or resizing a photo moves all values a little. A small object moves a few of them far.

Model files store fingerprints, so the constants of the first group are part of that format.
"""

import cv2
import numpy as np
from jaxtyping import Bool, Float, UInt8

from scdjax.errors import UserError
from scdjax.images.frame import Frame

_LUMA_GRID, _CHROMA_GRID = 56, 18  # cells a side: the finest at which a pair fits in 1 kB
_WORKING_SIDE = 8 * _LUMA_GRID  # a large photo is shrunk to this while it is still in 8 bits
_STEPS_PER_LEVEL = 8  # so a byte wraps round every 32 grey levels
_HEADER = np.dtype([("short_side", "<u2"), ("long_side", "<u2"), ("brightness", "<f2"), ("texture", "<f2")])
_LUMA_VALUES, _CHROMA_VALUES = (grid // 2 * (grid // 2 + 1) // 2 for grid in (_LUMA_GRID, _CHROMA_GRID))
_VALUES = _LUMA_VALUES + 2 * _CHROMA_VALUES
LENGTH = 2 * (_HEADER.itemsize + _VALUES)
"""The bytes in a pair's fingerprint."""

# How far a copy's values may lie from the original's, as a root mean square in grey levels. Each limit lies just above
# nearly all copies of 68 photos of fixed cameras, streets and circuit boards, at their own size and at 64 pixels.
_CODEC_ERROR, _CODEC_ERROR_TIMES_SIDE = 0.3, 210  # JPEG and WebP at quality 30; it falls as cells hold more pixels
_CHROMA_ERROR = 2  # times that, since codecs quantise colour more coarsely
_RESIZE_ERROR_TIMES_SIDE = 50  # in units of the photo's texture; nearest-neighbour resizing is the worst
# The largest error, over the one that 80% of the values stay below. Beside a photo that is exactly the same, as when a
# fixed camera's pairs share their background, the benefit of the doubt goes to a new frame rather than to a copy.
_BULK, _PEAK, _PEAK_RESIZED, _PEAK_BESIDE_SAME_PHOTO = 0.8, 6, 10, 4
# Two more limits keep clear of what unrelated photos give.
_MOST_ERROR = 7.5  # values that have wrapped round at random differ by 9.2
_MOST_ERROR_IN_TEXTURES = 0.9  # two faint textures that have nothing in common differ by 1.4 times their strength

_NEAREST = 4  # so many stored pairs are compared in full with each candidate
_BLOCK = 2**23  # similarities held at a time: 32 MB


def _grid(channel: np.ndarray, side: int) -> np.ndarray:
    return cv2.resize(channel, (side, side), interpolation=cv2.INTER_AREA).astype(np.float64)


def _folded(grid: np.ndarray) -> np.ndarray:
    half = len(grid) // 2
    grid = grid + grid[::-1]
    quarter = (grid + grid[:, ::-1])[:half, :half]
    return (quarter + quarter.T)[np.triu_indices(half)] / 8


def _of_photo(frame: Frame) -> UInt8[np.ndarray, " bytes"]:
    pixels = frame.pixels
    if frame.valid is not None:
        pixels = cv2.bitwise_and(pixels, pixels, mask=frame.valid.astype(np.uint8))
    height, width = np.minimum(frame.shape, _WORKING_SIDE).tolist()
    pixels = cv2.resize(pixels, (width, height), interpolation=cv2.INTER_AREA).astype(np.float32)
    luma, *chroma = cv2.split(cv2.cvtColor(pixels, cv2.COLOR_RGB2YCrCb))
    grid = _grid(luma, _LUMA_GRID)
    texture = _folded(grid - cv2.GaussianBlur(grid, (0, 0), 2)).std()
    values = np.concatenate([_folded(grid), *(_folded(_grid(channel, _CHROMA_GRID)) for channel in chroma)])
    sides = np.minimum(sorted(frame.shape), np.iinfo(np.uint16).max)
    header = np.array([(*sides, grid.mean(), texture)], _HEADER).view(np.uint8)
    return np.concatenate([header, np.rint(values * _STEPS_PER_LEVEL).astype(np.int64).astype(np.uint8)])


def fingerprint(before: Frame, after: Frame) -> UInt8[np.ndarray, " length"]:
    """`LENGTH` bytes by which `already_seen` knows a pair again.

    Example:
        >>> a, b = (Frame(pixels) for pixels in np.random.default_rng(0).integers(0, 256, (2, 64, 64, 3), np.uint8))
        >>> already_seen(np.stack([fingerprint(b, a), fingerprint(a, a)]), fingerprint(a, b)[None])
        array([ True, False])
    """
    return np.concatenate([_of_photo(before), _of_photo(after)])


def _parts(photos: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    return photos[:, : _HEADER.itemsize].copy().view(_HEADER)[:, 0], photos[:, _HEADER.itemsize :]


def _is_noise(difference: Float[np.ndarray, "n values"], limit: np.ndarray, peak: np.ndarray) -> Bool[np.ndarray, " n"]:
    """Whether differences are small, and spread over the photo."""
    sizes = np.sort(np.abs(difference), axis=1)
    bulk = sizes[:, int(_BULK * sizes.shape[1])] + 1 / _STEPS_PER_LEVEL
    return (np.square(sizes).mean(1) <= np.square(limit)) & (sizes[:, -1] <= peak * bulk)


def _same_photo(first: np.ndarray, second: np.ndarray, other_is_equal: np.ndarray) -> Bool[np.ndarray, " n"]:
    (a, a_values), (b, b_values) = _parts(first), _parts(second)
    difference = (a_values - b_values).view(np.int8).astype(np.float32) / _STEPS_PER_LEVEL
    brightness = a["brightness"].astype(np.float32) - b["brightness"]
    luma, chroma = difference[:, :_LUMA_VALUES] - brightness[:, None], difference[:, _LUMA_VALUES:]

    texture = np.maximum(a["texture"], b["texture"]).astype(np.float32)
    short, long = (np.minimum(a[side], b[side]).astype(np.float32) for side in ("short_side", "long_side"))
    resized = (a["short_side"] != b["short_side"]) | (a["long_side"] != b["long_side"])
    codec_error = _CODEC_ERROR + _CODEC_ERROR_TIMES_SIDE / np.sqrt(short * long)
    error = codec_error + resized * texture * _RESIZE_ERROR_TIMES_SIDE / short
    most = np.minimum(_MOST_ERROR_IN_TEXTURES * texture + 0.5 / _STEPS_PER_LEVEL, _MOST_ERROR)
    peak = np.where(resized, _PEAK_RESIZED, np.where(other_is_equal, _PEAK_BESIDE_SAME_PHOTO, _PEAK))
    return (
        (np.abs(brightness) <= np.minimum(error, _MOST_ERROR))
        & _is_noise(luma, np.minimum(error, most), peak)
        & _is_noise(chroma, _CHROMA_ERROR * codec_error, np.maximum(peak, _PEAK))
    )


def _same_pair(first: UInt8[np.ndarray, "n 2 bytes"], second: UInt8[np.ndarray, "n 2 bytes"]) -> Bool[np.ndarray, " n"]:
    equal = (first == second).all(-1)
    return _same_photo(first[:, 0], second[:, 0], equal[:, 1]) & _same_photo(first[:, 1], second[:, 1], equal[:, 0])


def _search_keys(pairs: UInt8[np.ndarray, "n 2 bytes"]) -> Float[np.ndarray, "n keys"]:
    """Vectors whose dot product is highest for like pairs, in either order. Values wrap round, so they are angles."""
    values = pairs[:, :, _HEADER.itemsize : _HEADER.itemsize + _LUMA_VALUES]
    angles = (values[:, 0] + values[:, 1]) * np.float32(2 * np.pi / 256)
    return np.hstack([np.cos(angles), np.sin(angles)])


def _nearest(queries: np.ndarray, keys: np.ndarray) -> np.ndarray:
    similarity, nearest = queries @ keys.T, []
    for _ in range(min(_NEAREST, len(keys))):
        nearest.append(similarity.argmax(1))
        similarity[np.arange(len(queries)), nearest[-1]] = -np.inf
    return np.array(nearest)


def already_seen(
    candidates: UInt8[np.ndarray, "m length"], seen: UInt8[np.ndarray, "n length"]
) -> Bool[np.ndarray, " m"]:
    """Which candidates are copies of a pair in `seen`: recompressed, resized, flipped, turned or swapped.

    Both photos must match, so frames of one fixed camera that share a background photo are different pairs.

    Args:
        candidates: One `fingerprint` a row.
        seen: The same, of the pairs that a model was trained on. It may be empty.
    """
    found = np.zeros(len(candidates), bool)
    if not len(candidates) or not len(seen):
        return found
    candidates, seen = np.asarray(candidates), np.asarray(seen)
    for rows in (candidates, seen):
        if rows.dtype != np.uint8 or rows.shape[1:] != (LENGTH,):
            raise UserError(f"Fingerprints are rows of {LENGTH} bytes (uint8), not {rows.dtype} {rows.shape}.")
    candidates, seen = candidates.reshape(len(candidates), 2, -1), seen.reshape(len(seen), 2, -1)
    keys, block = _search_keys(seen), max(1, _BLOCK // len(seen))
    for start in range(0, len(candidates), block):
        pairs = candidates[start : start + block]
        for nearest in _nearest(_search_keys(pairs), keys):
            found[start : start + block] |= _same_pair(pairs, seen[nearest]) | _same_pair(pairs, seen[nearest, ::-1])
    return found
