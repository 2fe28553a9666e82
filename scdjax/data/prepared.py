"""The format of a set that `scdjax prepare` wrote: a TFDS dataset in ArrayRecord files, with a list of its pairs."""

import datetime
import functools
import importlib
import io
import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import cv2
import numpy as np
from affine import Affine

from scdjax.config import FOLD_RULE
from scdjax.data.flow_files import read_flow
from scdjax.data.folds import fold_of
from scdjax.data.pairs import Pair
from scdjax.errors import UserError
from scdjax.images.frame import Frame
from scdjax.images.georeference import Georeference
from scdjax.images.reading import read_frames

FORMAT_VERSION = 2
MANIFEST = "pairs.json"


class Row(NamedTuple):
    """A pair in the manifest. Format version 1 has the first five fields."""

    name: str
    group: str
    """The TFDS split."""
    position: int
    labelled: bool
    has_flow: bool
    fold_by_name: bool = False
    scene: str | None = None
    packed: bool = False
    """Whether the record holds frames from `pack_frame`, rather than the photos' own files."""


def require_array_record() -> None:
    """ArrayRecord is not built for every platform."""
    try:
        importlib.import_module("array_record.python.array_record_module")
    except ImportError:
        raise UserError(
            "Prepared sets need the package array-record, which is missing here and is not built for Windows. Use the "
            "folder of pairs itself, which every command takes, or work under Linux or WSL."
        ) from None


def pack_frame(frame: Frame) -> bytes:
    """A frame as an `.npz` file."""
    about = {
        "georeference": frame.georeference and (frame.georeference.crs, tuple(frame.georeference.transform)[:6]),
        "time": frame.time and frame.time.isoformat(),
        "bands": frame.bands,
    }
    valid: dict[str, Any] = {} if frame.valid is None else {"valid": frame.valid}
    np.savez_compressed(file := io.BytesIO(), pixels=frame.pixels, about=json.dumps(about), **valid)
    return file.getvalue()


def _unpack_frame(content: bytes) -> Frame:
    arrays = np.load(io.BytesIO(content))
    about = json.loads(arrays["about"].item())
    place, time = about["georeference"], about["time"]
    return Frame(
        arrays["pixels"],
        arrays.get("valid"),
        georeference=place and Georeference(place[0], Affine(*place[1])),
        time=time and datetime.datetime.fromisoformat(time),
        bands=about["bands"],
    )


def _check_request(
    folder: Path, manifest: dict[str, Any], fold: int, mask_polarity: str, bands: tuple[int, ...] | None
) -> None:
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
    if bands and list(bands) != manifest.get("bands") and any(Row(*row).packed for row in manifest["pairs"]):
        raise UserError(
            f"The bands in {folder} were settled when it was prepared. Prepare it again with "
            f"--bands {','.join(map(str, bands))}."
        )


def read_prepared(
    folder: Path, fold: int, mask_polarity: str, *, fold_rule: int = FOLD_RULE, bands: tuple[int, ...] | None = None
) -> list[Pair]:
    """The pairs of a prepared set, unread. The arguments are those of `open_pairs`."""
    manifest = json.loads((folder / MANIFEST).read_text())
    _check_request(folder, manifest, fold, mask_polarity, bands)
    require_array_record()
    import tensorflow_datasets as tfds  # takes seconds

    groups: dict[str, Sequence[dict[str, bytes]]] = tfds.builder_from_directory(folder).as_data_source()

    def frames(row: Row) -> tuple[Frame, Frame]:
        record = groups[row.group][row.position]
        if row.packed:
            return _unpack_frame(record["before"]), _unpack_frame(record["after"])
        return read_frames(record["before"], record["after"], bands=bands)

    def mask(row: Row) -> np.ndarray:
        return cv2.imdecode(np.frombuffer(groups[row.group][row.position]["mask"], np.uint8), cv2.IMREAD_UNCHANGED)

    def flow(row: Row) -> np.ndarray:
        return read_flow(groups[row.group][row.position]["flow"])

    return [
        Pair(
            row.name,
            fold_of(row.name, row.scene, fold_rule) if row.fold_by_name else row.group,
            functools.partial(frames, row),
            functools.partial(mask, row) if row.labelled else None,
            functools.partial(flow, row) if row.has_flow else None,
            scene=row.scene,
        )
        for row in (Row(*fields) for fields in manifest["pairs"])
    ]
