"""`scdjax views`: SACD-Net's perspective pairs from panoramas, and the yaw-shifted pairs of its Table III."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
from PIL import Image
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
from scdjax.images.masks import IGNORE

# Two views show the same place if so many SIFT matches move alike, to within this share of the width.
_MIN_MATCHES, _SAME_MOVE = 6, 0.04
_RATIO_TEST = 0.85  # looser than Lowe's 0.8, as years may lie between the photos


def _share_a_view(a: np.ndarray, b: np.ndarray) -> bool:
    """Whether several SIFT matches moved alike. Parallax rules out a strict fit."""
    matches = matching.mutual_matches(matching.sift(a), matching.sift(b), _RATIO_TEST)
    moves = matches[:, 1] - matches[:, 0]
    return bool(
        (np.linalg.norm(moves[:, None] - moves, axis=-1) < _SAME_MOVE * a.shape[1]).sum(1).max(initial=0)
        >= _MIN_MATCHES
    )


def _perspective_frame(panorama: Frame, heading: float, field_of_view: float) -> Frame:
    pixels = perspective_crop(panorama.filled(), heading, field_of_view)
    if panorama.valid is None:
        return Frame(pixels)
    valid = perspective_crop(panorama.valid.astype(np.uint8), heading, field_of_view, nearest=True) > 0
    return Frame(pixels * valid[..., None], valid)


def perspective_pairs(pair: Decoded, headings: int, field_of_view: float) -> Iterator[tuple[str, Decoded]]:
    """The views at evenly spaced headings that show the same place at both times, each with a suffix for its name."""
    after = pair.after.resized(pair.before.shape)
    for index in range(headings):
        heading = 360 * index / headings
        a, b = (_perspective_frame(panorama, heading, field_of_view) for panorama in (pair.before, after))
        if _share_a_view(a.pixels, b.pixels):
            mask = None if pair.mask is None else perspective_crop(pair.mask, heading, field_of_view, nearest=True)
            yield f"_{index}", Decoded(a, b, mask)


def _white(where: np.ndarray) -> np.ndarray:
    return where.astype(np.uint8) * np.uint8(255)


def _write(folder: Path, stem: str, pair: Decoded, flow: np.ndarray | None = None) -> None:
    """Pixels without data become transparent, and ignored ones black in `scored/`."""
    if (folder / "t0" / f"{stem}.png").exists():
        raise UserError(f"Two pairs would both give a view named {stem}. Rename one of them.")
    images = {
        time: frame.pixels if frame.valid is None else np.dstack([frame.pixels, _white(frame.valid)])
        for time, frame in (("t0", pair.before), ("t1", pair.after))
    }
    if pair.mask is not None:
        images["mask"] = _white(pair.mask == 1)
        if (pair.mask == IGNORE).any():
            images["scored"] = _white(pair.mask != IGNORE)
    for name, image in images.items():
        (folder / name).mkdir(parents=True, exist_ok=True)
        Image.fromarray(image).save(folder / name / f"{stem}.png", compress_level=1)
    if flow is not None:
        (folder / "flow").mkdir(exist_ok=True)
        np.save(folder / "flow" / f"{stem}.npy", flow)


def make_views(
    source: str,
    target: Path,
    *,
    headings: int | None = None,
    yaw: tuple[float, float] | None = None,
    field_of_view: float = 90.0,
    seed: int = 0,
    mask_polarity: str = "auto",
    bands: tuple[int, ...] | None = None,
) -> int:
    """Writes the new pairs, each in the split or fold of the pair that it came from. Returns their number."""
    if not 10 <= field_of_view <= 140 or (yaw and not 0 <= yaw[0] <= yaw[1] < field_of_view):
        raise UserError(
            "The field of view must be 10 to 140 degrees, and the yaw a rising range from 0 up to below it."
        )
    pairs, count = open_pairs(source, mask_polarity=mask_polarity, bands=bands), 0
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
