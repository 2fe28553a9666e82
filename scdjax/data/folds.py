"""The fold of a pair whose set gives no split. It follows from the name alone, so adding pairs moves none."""

import collections
import logging
import re
from collections.abc import Sequence

from scdjax.config import FOLD_RULE

log = logging.getLogger(__name__)

FOLDS = 5  # as in PCD's cross-validation
HOW_FOLDS_ARE_MADE = (
    "Unless folders give it, a pair's fold follows from its name: from the last digit of an 8-digit number, else from "
    "the sum of its characters. To choose the split yourself, put the pairs in train/ and test/ folders."
)

_PCD_NUMBER = re.compile("[0-9]{8}")
_DATE = re.compile("(19|20)[0-9]{2}(0[1-9]|1[0-2])(0[1-9]|[12][0-9]|3[01])")


def fold_of(name: str, scene: str | None = None, rule: int = FOLD_RULE) -> str:
    """PCD's folds for 8-digit numbers. Other names go by their sum, which spreads numbered files evenly.

    Rule 1 sees the file's stem alone, and takes a date such as 20240101 for a number. Rule 2 sums a date, counts the
    folders in a name too, and keeps the pairs of one scene together.
    """
    text = name.rpartition("/")[2] if rule == 1 else scene or name
    stem = text.rpartition("/")[2]
    if _PCD_NUMBER.fullmatch(stem) and (rule == 1 or not _DATE.fullmatch(stem)):
        return f"fold{int(stem) % 10 // 2}"
    return f"fold{sum(map(ord, text)) % FOLDS}"


def warn_if_uneven(folds: Sequence[str], source: object) -> None:
    """Names the cause if most pairs share one fold, though there are enough for two in each."""
    for fold, count in collections.Counter(folds).items():
        if len(folds) >= 2 * FOLDS and 2 * count > len(folds):
            log.warning("%d of the %d pairs of %s lie in %s. %s", count, len(folds), source, fold, HOW_FOLDS_ARE_MADE)
