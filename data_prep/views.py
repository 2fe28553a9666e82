"""`scdjax views`: SACD-Net's perspective pairs from panoramas, and the yaw-shifted pairs of its Table III."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
from tqdm import tqdm

from scdjax.alignment import matching
from scdjax.data import checks
from scdjax.data.checks import Decoded
from scdjax.data.sources import open_pairs
from scdjax.errors import UserError
from scdjax.evaluation.variants import turned
from scdjax.files import new_folder
from scdjax.geometry.perspective import perspective_crop
from scdjax.images.frame import Frame
from scdjax.images.writing import encode

_LEAST_MATCHES = 6


def _share_a_view(a: np.ndarray, b: np.ndarray) -> bool:
    """Whether several SIFT matches moved alike. Parallax rules out a strict fit."""
    matches = matching.mutual_matches(matching.sift(a), matching.sift(b), 0.85)
    moves = matches[:, 1] - matches[:, 0]
    return bool(
        (np.linalg.norm(moves[:, None] - moves, axis=-1) < 0.04 * a.shape[1]).sum(1).max(initial=0) >= _LEAST_MATCHES
    )


def perspective_pairs(pair: Decoded, headings: int, field_of_view: float) -> Iterator[tuple[str, Decoded]]:
    after = pair.after.resized(pair.before.shape).pixels
    for index in range(headings):
        heading = 360 * index / headings
        a, b = (perspective_crop(image, heading, field_of_view) for image in (pair.before.pixels, after))
        if _share_a_view(a, b):
            mask = None if pair.mask is None else perspective_crop(pair.mask, heading, field_of_view, nearest=True)
            yield f"_{index}", Decoded(Frame(a), Frame(b), mask)


def _write(folder: Path, stem: str, pair: Decoded, flow: np.ndarray | None = None) -> None:
    mask = None if pair.mask is None else (pair.mask == 1).astype(np.uint8) * np.uint8(255)
    for name, array in (("t0", pair.before.pixels), ("t1", pair.after.pixels), ("mask", mask), ("flow", flow)):
        if array is not None:
            (folder / name).mkdir(parents=True, exist_ok=True)
            if name == "flow":
                np.save(folder / name / f"{stem}.npy", array)
            else:
                (folder / name / f"{stem}.png").write_bytes(encode(array))


def make_views(
    source: str,
    target: Path,
    *,
    headings: int | None = None,
    yaw: tuple[float, float] | None = None,
    field_of_view: float = 90.0,
    seed: int = 0,
    mask_polarity: str = "auto",
) -> int:
    """Writes the new pairs, each in the split or fold of the pair that it came from. Returns their number."""
    if not 10 <= field_of_view <= 140 or (yaw and not 0 <= yaw[0] <= yaw[1] < field_of_view):
        raise UserError(
            "The field of view must be 10 to 140 degrees, and the yaw a rising range from 0 up to below it."
        )
    pairs, count = open_pairs(source, mask_polarity=mask_polarity), 0
    with new_folder(target) as folder:
        checks.check_pairs(pairs, masks=True, mask_polarity=mask_polarity)
        for pair in tqdm(pairs, "Making views", leave=False, disable=None):
            stem = pair.name.removeprefix(f"{pair.group}/").replace("/", "_")
            if yaw:
                view = turned(pair, yaw, field_of_view, seed)
                _write(
                    folder / pair.group, stem, checks.read_pair(view, masks=True), view.flow() if view.flow else None
                )
                count += 1
                continue
            for suffix, cut in perspective_pairs(checks.read_pair(pair, masks=True), headings or 0, field_of_view):
                _write(folder / pair.group, stem + suffix, cut)
                count += 1
        if not count:
            raise UserError(f"No view of the pairs in {source} shows the same place at both times.")
    return count
