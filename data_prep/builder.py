"""The TFDS builder behind `scdjax prepare`. One serves every layout, since `scdjax.data.layouts` finds the pairs."""

import collections
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any, ClassVar, NamedTuple

import numpy as np
import tensorflow_datasets as tfds

from scdjax.data import prepared
from scdjax.data.checks import check_pairs
from scdjax.data.layouts import Files, find_files
from scdjax.data.pairs import Pair
from scdjax.files import new_folder
from scdjax.images.formats import RASTER_FORMATS, format_of
from scdjax.images.writing import encode


class _Example(NamedTuple):
    files: Files
    pair: Pair
    packed: bool

    def record(self) -> dict[str, Any]:
        files, pair = self.files, self.pair
        if self.packed:
            before, after = map(prepared.pack_frame, pair.frames())
        else:
            before, after = files.before.read_bytes(), files.after.read_bytes()
        return {
            "name": files.name,
            "before": before,
            "after": after,
            "mask": encode(pair.mask()) if pair.mask else b"",
            "flow": files.flow.read_bytes() if files.flow else b"",
        }


class _LocalInfo(tfds.core.DatasetInfo):
    def initialize_from_bucket(self) -> None:
        """TFDS would look for this dataset's name in Google's public bucket."""


class ChangePairs(tfds.core.GeneratorBasedBuilder, skip_registration=True):  # type: ignore[call-arg]
    """Pairs of photos with change masks. A TFDS split is a given split or a fold."""

    VERSION = tfds.core.Version(f"{prepared.FORMAT_VERSION}.0.0")
    RELEASE_NOTES: ClassVar = {
        "1.0.0": "Photos as their own files; masks as PNG: 0 same, 1 change, 255 ignored.",
        "2.0.0": "Rasters as .npz files of their 8-bit pixels, their valid pixels and their georeference.",
    }

    def __init__(self, groups: dict[str, list[_Example]], data_dir: str) -> None:
        self._groups = groups
        super().__init__(data_dir=data_dir, file_format="array_record")

    def _info(self) -> tfds.core.DatasetInfo:
        # Every feature is a file's bytes, so that photos decode exactly as from their folder.
        features = dict.fromkeys(("name", "before", "after", "mask", "flow"), np.str_)
        return _LocalInfo(builder=self, features=tfds.features.FeaturesDict(features), disable_shuffling=True)

    def _split_generators(self, dl_manager: object) -> dict[str, Iterator[tuple[int, dict[str, Any]]]]:
        return {group: self._generate_examples(examples) for group, examples in self._groups.items()}

    def _generate_examples(self, examples: list[_Example]) -> Iterator[tuple[int, dict[str, Any]]]:
        return enumerate(example.record() for example in examples)


def _has_raster(files: Files) -> bool:
    """A raster's pixels, nodata and georeference may lie in other files, so its own bytes are not enough."""
    return any(format_of(path) in RASTER_FORMATS for path in (files.before, files.after))


def prepare(
    source: Path, target: Path, *, mask_polarity: str = "auto", fold: int = 0, bands: tuple[int, ...] | None = None
) -> int:
    """Writes the set in `source` to the new folder `target`, whole or not at all. Returns its number of pairs.

    The other arguments are those of `open_pairs`, and the prepared set keeps what they chose.
    """
    prepared.require_array_record()
    found = find_files(source, fold)
    pairs = [files.pair(mask_polarity, bands=bands) for files in found]
    groups: dict[str, list[_Example]] = collections.defaultdict(list)
    rows = []
    with new_folder(target) as folder:
        check_pairs(pairs, masks=True, mask_polarity=mask_polarity)
        for files, pair in zip(found, pairs, strict=True):
            packed = bands is not None or _has_raster(files)
            rows.append(
                prepared.Row(
                    pair.name,
                    pair.group,
                    position=len(groups[pair.group]),
                    labelled=bool(pair.mask),
                    has_flow=bool(pair.flow),
                    fold_by_name=files.split is None,
                    scene=pair.scene,
                    packed=packed,
                )
            )
            groups[pair.group].append(_Example(files, pair, packed))
        manifest = {
            "format_version": prepared.FORMAT_VERSION,
            "marks": found[0].mask_polarity if mask_polarity == "auto" else mask_polarity,
            "fold": found[0].only_in_fold,
            "bands": bands,
            "pairs": rows,
        }
        builder = ChangePairs(groups, str(folder.parent))
        builder.download_and_prepare(download_config=tfds.download.DownloadConfig(try_download_gcs=False))
        built = Path(builder.data_dir)
        (built / prepared.MANIFEST).write_text(json.dumps(manifest))
        built.replace(folder)
    return len(found)
