"""The TFDS builder behind `scdjax prepare`. One serves every layout, since `scdjax.data.layouts` finds the pairs."""

import collections
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
import tensorflow_datasets as tfds

from scdjax.data import prepared
from scdjax.data.checks import check_pairs
from scdjax.data.layouts import Files, find_files
from scdjax.files import new_folder
from scdjax.images.writing import encode


class _LocalInfo(tfds.core.DatasetInfo):
    def initialize_from_bucket(self) -> None:
        """TFDS would look for this dataset's name in Google's public bucket."""


class ChangePairs(tfds.core.GeneratorBasedBuilder, skip_registration=True):  # type: ignore[call-arg]
    """Pairs of photos with change masks. A TFDS split is a given split or a fold."""

    VERSION = tfds.core.Version(f"{prepared.FORMAT_VERSION}.0.0")
    RELEASE_NOTES: ClassVar = {"1.0.0": "Photos as their own files; masks as PNG: 0 same, 1 change, 255 ignored."}

    def __init__(self, groups: dict[str, list[Files]], mask_polarity: str, data_dir: str) -> None:
        self._groups, self._marks = groups, mask_polarity
        super().__init__(data_dir=data_dir, file_format="array_record")

    def _info(self) -> tfds.core.DatasetInfo:
        # The photos stay encoded, in whatever format they came, so that they decode exactly as from their folder.
        features = dict.fromkeys(("name", "before", "after", "mask", "flow"), np.str_)
        return _LocalInfo(builder=self, features=tfds.features.FeaturesDict(features), disable_shuffling=True)

    def _split_generators(self, dl_manager: object) -> dict[str, Iterator[tuple[int, dict[str, Any]]]]:
        return {group: self._generate_examples(files) for group, files in self._groups.items()}

    def _generate_examples(self, found: list[Files]) -> Iterator[tuple[int, dict[str, Any]]]:
        for index, files in enumerate(found):
            mask = files.pair(self._marks).mask
            photos = {"before": files.before.read_bytes(), "after": files.after.read_bytes()}
            photos["flow"] = files.flow.read_bytes() if files.flow else b""
            yield index, {"name": files.name, **photos, "mask": encode(mask()) if mask else b""}


def prepare(source: Path, target: Path, *, mask_polarity: str = "auto", fold: int = 0) -> int:
    """Writes the set in `source` to the new folder `target`, whole or not at all. Returns its number of pairs."""
    found = find_files(source, fold)
    groups: dict[str, list[Files]] = collections.defaultdict(list)
    rows = []
    for files in found:
        rows.append(
            (files.name, files.pair().group, len(groups[files.pair().group]), bool(files.mask), bool(files.flow))
        )
        groups[files.pair().group].append(files)
    manifest = {
        "format_version": prepared.FORMAT_VERSION,
        "marks": found[0].mask_polarity if mask_polarity == "auto" else mask_polarity,
        "fold": found[0].only_in_fold,
        "pairs": rows,
    }
    with new_folder(target) as folder:
        check_pairs([files.pair(mask_polarity) for files in found], masks=True, mask_polarity=mask_polarity)
        builder = ChangePairs(groups, mask_polarity, str(folder.parent))
        builder.download_and_prepare(download_config=tfds.download.DownloadConfig(try_download_gcs=False))
        built = Path(builder.data_dir)
        (built / prepared.MANIFEST).write_text(json.dumps(manifest))
        built.replace(folder)
    return len(found)
