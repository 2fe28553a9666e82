"""Reading a set once before it is used, so that its faults are named together and at the start."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import numpy as np
from tqdm import tqdm

from scdjax.data.fingerprints import fingerprint
from scdjax.data.pairs import Pair
from scdjax.errors import UserError, listing
from scdjax.geometry.window import Shape
from scdjax.images.digests import digest
from scdjax.images.frame import Frame
from scdjax.images.masks import IGNORE


class Decoded(NamedTuple):
    before: Frame
    after: Frame
    mask: np.ndarray | None


class Summary(NamedTuple):
    shape: Shape
    metres_per_pixel: float | None
    digests: tuple[str, str]
    mask_digest: str
    fingerprint: np.ndarray
    changed: int
    labelled: int


def read_mask_of(pair: Pair, shape: Shape) -> np.ndarray | None:
    """`shape` is that of the pair's first image."""
    mask = pair.mask() if pair.mask else None
    if mask is not None and mask.shape != shape:
        (mh, mw), (h, w) = mask.shape, shape
        raise UserError(f"The mask of {pair.name} is {mw}x{mh}, but its first image is {w}x{h}. Make them one size.")
    return mask


def read_pair(pair: Pair, masks: bool) -> Decoded:
    before, after = pair.frames()
    return Decoded(before, after, read_mask_of(pair, before.shape) if masks else None)


def _summary(decoded: Decoded) -> Summary:
    before, after, mask = decoded
    labels = np.empty(0) if mask is None else mask
    counted = labels if mask is None or before.valid is None else labels[before.valid]
    return Summary(
        before.shape,
        metres_per_pixel=before.georeference.metres_per_pixel(before.shape) if before.georeference else None,
        digests=(digest(before.pixels), digest(after.pixels)),
        mask_digest=digest(labels),
        fingerprint=fingerprint(before, after),
        changed=int(np.count_nonzero(counted == 1)),
        labelled=int(np.count_nonzero(counted != IGNORE)),
    )


def check_polarity(changed: int, labelled: int, mask_polarity: str) -> None:
    if changed > 0.98 * labelled:
        raise UserError(
            "The masks read as change nearly everywhere. Save them with pure black where nothing changed or, with "
            "data.mask=black (--mask black), with pure white there."
        )
    if mask_polarity == "auto" and 2 * changed > labelled:
        raise UserError(
            f"{changed / labelled:.0%} of the labelled pixels read as change, so the masks may be inverted. Say which "
            "colour marks change: set data.mask (--config.data.mask, or --mask) to white or black."
        )


def check_pairs(
    pairs: Sequence[Pair], *, masks: bool, mask_polarity: str, keep: Callable[[int, Decoded], None] | None = None
) -> list[Summary]:
    """Decodes every pair, and hands each to `keep` so that it need not be decoded again."""

    def summarize(index: int) -> Summary | UserError:
        try:
            decoded = read_pair(pairs[index], masks)
        except UserError as error:
            return error
        if keep:
            keep(index, decoded)
        return _summary(decoded)

    with ThreadPoolExecutor() as pool:
        reading = pool.map(summarize, range(len(pairs)))
        results = list(tqdm(reading, "Reading pairs", len(pairs), leave=False, disable=None))
    summaries = [result for result in results if isinstance(result, Summary)]
    if faults := [result for result in results if isinstance(result, UserError)]:
        raise UserError(f"{len(faults)} of {len(pairs)} pairs cannot be used:{listing(faults)}")
    drawn = [summary for pair, summary in zip(pairs, summaries, strict=True) if not pair.from_review]
    check_polarity(sum(s.changed for s in drawn), sum(s.labelled for s in drawn), mask_polarity)
    return summaries


def require_masks(pairs: Sequence[Pair], mend: str) -> None:
    if bare := [pair.name for pair in pairs if pair.mask is None]:
        raise UserError(f"{len(bare)} of {len(pairs)} pairs have no mask. {mend}{listing(bare)}")
