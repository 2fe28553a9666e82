"""Finding what is to be ignored in each pair."""

import os
from pathlib import Path

import numpy as np

from scdjax.data.folders import by_name, partners
from scdjax.data.walking import is_image, walk
from scdjax.errors import UserError
from scdjax.images.annotations import is_annotation
from scdjax.images.ignored import IgnoredArea, MaskLike
from scdjax.images.reading import Source


def _masks_under(folder: Path) -> list[Path]:
    """LabelMe saves its files beside the photos. Where it has, the images are those photos, and no masks."""
    paths = walk(folder)
    annotations, images = list(filter(is_annotation, paths)), list(filter(is_image, paths))
    annotated = {path.with_suffix("") for path in annotations}
    return annotations if any(path.with_suffix("") in annotated for path in images) else [*annotations, *images]


class Ignore:
    """One `IgnoredArea` for every pair, or a folder with a file for each pair that has one, under the pair's name."""

    def __init__(self, source: MaskLike) -> None:
        self._shared, self._by_name = None, {}
        if isinstance(source, str | os.PathLike) and (folder := Path(source)).is_dir():
            self._by_name = by_name(folder, _masks_under(folder))
            if not self._by_name:
                raise UserError(f"{folder} holds no mask or annotation file of what is to be ignored.")
        else:
            self._shared = IgnoredArea(source)
        self._source = source

    @property
    def files(self) -> list[Path]:
        return [self._shared.path] if self._shared and self._shared.path else list(self._by_name.values())

    def check_names(self, names: list[str], whose: str = "a pair, such as") -> None:
        """Raises if there is a folder, and nothing in it is for any of these pairs."""
        if self._by_name and not partners(names, self._by_name):
            raise UserError(f"Nothing in {self._source} has the name of {whose} {names[0]}.")

    def on(self, frame: Source, photo: Path | None, name: str | None) -> np.ndarray | None:
        """Bool, in the frame of a pair's first photo, which was read from `photo`. None if nothing is ignored."""
        if self._shared:
            return self._shared.on(frame, photo)
        if name is None:
            raise UserError(f"`ignore` is the folder {self._source}, whose files are found by name. Give paths.")
        path = self._by_name.get(name) or partners([name], self._by_name).get(name)
        return IgnoredArea(path).on(frame, photo) if path else None
