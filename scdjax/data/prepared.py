"""Reading a set that `scdjax prepare` wrote: a TFDS dataset in ArrayRecord files, with a list of its pairs."""

import functools
import json
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from scdjax.data.pairs import Pair
from scdjax.errors import UserError
from scdjax.images.frame import Frame
from scdjax.images.masks import read_flow
from scdjax.images.photos import decode
from scdjax.images.reading import read_frames

FORMAT_VERSION = 1
MANIFEST = "pairs.json"


def read_prepared(folder: Path, fold: int, mask_polarity: str) -> list[Pair]:
    import tensorflow_datasets as tfds  # takes seconds

    manifest = json.loads((folder / MANIFEST).read_text())
    if manifest["format_version"] > FORMAT_VERSION:
        raise UserError(f"{folder} was prepared by a newer scdjax. Upgrade to read it.")
    if mask_polarity not in ("auto", manifest["marks"]):
        raise UserError(
            f"The masks in {folder} were settled when it was prepared. Prepare it again with --mask {mask_polarity}."
        )
    if manifest["fold"] not in (None, fold):
        raise UserError(
            f"{folder} holds fold {manifest['fold']} alone. Choose it, or prepare again with --fold {fold}."
        )
    groups: dict[str, Sequence[dict[str, bytes]]] = tfds.builder_from_directory(folder).as_data_source()

    def frames(group: str, index: int) -> tuple[Frame, Frame]:
        record = groups[group][index]
        return read_frames(record["before"], record["after"])

    def mask(group: str, index: int) -> np.ndarray:
        return np.asarray(decode(groups[group][index]["mask"]))

    def flow(group: str, index: int) -> np.ndarray:
        return read_flow(groups[group][index]["flow"])

    return [
        Pair(
            name,
            group,
            functools.partial(frames, group, index),
            functools.partial(mask, group, index) if labelled else None,
            functools.partial(flow, group, index) if has_flow else None,
        )
        for name, group, index, labelled, has_flow in manifest["pairs"]
    ]
