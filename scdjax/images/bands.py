"""Which bands of a file are shown as red, green and blue."""

import re
from collections.abc import Sequence
from numbers import Integral

from scdjax.errors import UserError

Bands = tuple[int, ...]
"""Band numbers, counted from 1."""

_COLOURS = ("red", "green", "blue")
# By name, or by number as Sentinel-2 and Landsat 8 and 9 count: B04, B4, SR_B4.
_DESCRIPTIONS = (_COLOURS, ("r", "g", "b"), ("b04", "b03", "b02"), ("b4", "b3", "b2"))


def check_bands(bands: Bands, count: int, name: str) -> Bands:
    """The user's choice, if a file of `count` bands can meet it."""
    if not isinstance(bands, Sequence) or len(bands) not in (1, 3) or not all(isinstance(b, Integral) for b in bands):
        raise UserError(f"`bands` (--bands) is {bands!r}. Give one band number, or three for red, green and blue.")
    if not all(1 <= band <= count for band in bands):
        raise UserError(
            f"`bands` (--bands) is {','.join(map(str, bands))}, but {name} has only the bands 1 to {count}."
        )
    return tuple(int(band) for band in bands)


def choose_bands(interpretations: Sequence[str], descriptions: Sequence[str | None]) -> Bands:
    """By colour interpretation, else by description, else the first three that are not alpha."""
    if set(_COLOURS) <= set(interpretations):
        return tuple(interpretations.index(colour) + 1 for colour in _COLOURS)
    words = [re.findall("[a-z0-9]+", (text or "").lower()) for text in descriptions]
    for names in _DESCRIPTIONS:
        # The shortest description wins, so that "red" is preferred to "red edge".
        found = [sorted((len(said), band) for band, said in enumerate(words, 1) if name in said) for name in names]
        if all(found):
            return tuple(matches[0][1] for matches in found)
    data = [band for band, kind in enumerate(interpretations, 1) if kind != "alpha"] or [1]
    return (*data, data[0]) if len(data) == 2 else tuple(data[:3])


def describe_bands(bands: Bands, count: int) -> str:
    """As in `bands 4, 3, 2 of 13`."""
    return f"band{'s' * (len(bands) > 1)} {', '.join(map(str, bands))} of {count}"
