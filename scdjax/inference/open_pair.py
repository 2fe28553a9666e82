"""A pair as a detector takes it once its files are read."""

from typing import NamedTuple

import numpy as np

from scdjax.alignment.aligner import Alignment
from scdjax.images.reading import Source


class OpenPair(NamedTuple):
    before: Source
    after: Source
    ignored: np.ndarray | None = None
    """Bool, in the frame of `before`."""
    alignment: Alignment | None = None
    """If it is known already."""
