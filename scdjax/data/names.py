"""The words by which people name the parts of a data set: the two times, the masks and the splits."""

import re

from scdjax.data.folds import FOLDS

_NUMBERED = ("t", "time", "im", "img", "image", "images", "date")
TIMES = (
    ("t0", "t1"), ("a", "b"), ("before", "after"), ("pre", "post"), ("old", "new"),
    *((f"{word}{first}", f"{word}{first + 1}") for word in _NUMBERED for first in (0, 1)),
)  # fmt: skip
"""The earlier and the later time. The first entry that fits is taken, so `t1` is the earlier one only beside `t2`."""
MASKS = ("mask", "label", "masks", "labels", "groundtruth", "gt", "gts", "changemask", "changelabel", "annotations")
SCORED = ("scored", "valid")
ROLES = frozenset((*(word for pair in TIMES for word in pair), *MASKS, *SCORED, "flow"))
TELLING_ROLES = frozenset(("before", "after", "pre", "post", "t0", "t1", "t2", *MASKS, *SCORED, "flow"))

_SEPARATOR = "[-_ .]"
_ROLE = "|".join(sorted(ROLES))
_ROLE_LAST = re.compile(rf"(?:(?P<rest>.*?){_SEPARATOR}+)??(?P<role>{_ROLE})", re.IGNORECASE)
_ROLE_FIRST = re.compile(
    rf"(?P<role>{_ROLE}){_SEPARATOR}+(?P<rest>.+)|(?P<glued>{_ROLE})(?P<number>[0-9]+)", re.IGNORECASE
)
_SPLIT = re.compile(
    "(?:(?P<train>train|training)|(?P<val>val|valid|validation)|(?P<test>test|testing))(?:set|data|list)?"
)


def plain(name: str) -> str:
    """In lower case and without separators: `Ground_Truth` is `groundtruth`."""
    return re.sub(_SEPARATOR, "", name.lower())


def role_last(stem: str) -> tuple[str, str] | None:
    """`x_before` gives (`x`, `before`)."""
    found = _ROLE_LAST.fullmatch(stem)
    return (found["rest"] or "", found["role"].lower()) if found else None


def role_first(stem: str) -> tuple[str, str] | None:
    """`before_x` gives (`x`, `before`), and `before7` gives (`7`, `before`)."""
    found = _ROLE_FIRST.fullmatch(stem)
    return (found["rest"] or found["number"], (found["role"] or found["glued"]).lower()) if found else None


def fold_number(name: str, word: str = "fold") -> int | None:
    """The number in a name such as `fold3` or `Fold_03`."""
    found = re.fullmatch(f"{word}([0-9]+)", plain(name))
    return int(found[1]) if found else None


def split_named(name: str) -> str | None:
    """The split or fold that a folder or a list is named for. Folds count round, so `fold5` is `fold0`."""
    if (number := fold_number(name)) is not None:
        return f"fold{number % FOLDS}"
    found = _SPLIT.fullmatch(plain(name))
    return found.lastgroup if found else None
