"""Finding the LabelMe or COCO file that labels a pair."""

import collections
import contextlib
import dataclasses
import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from scdjax.data import names
from scdjax.data.pairs import Files
from scdjax.data.walking import files_in, subfolders, walk
from scdjax.errors import UserError, listing
from scdjax.images.annotations import annotates, annotation_kind, is_annotation


def _split_in(words: Iterable[str]) -> str | None:
    return next(filter(None, map(names.split_named, words)), None)


def _may_label(path: Path, files: Files) -> bool:
    """`instances_train.json` does not label `test/x.jpg`, even if it lists an `x.jpg`."""
    of_file = _split_in([*re.split("[-_. ]|(?<=[a-z])(?=[0-9]{4})", path.stem), path.parent.name])
    of_pair = _split_in([files.split or "", *files.name.split("/")[:-1]])
    return None in (of_file, of_pair) or of_file == of_pair


def with_annotations(found: Sequence[Files], candidates: Iterable[Path]) -> list[Files]:
    """Gives each pair without a mask the one among `candidates` that names its first photo, or else its second."""
    bare = [files for files in found if files.mask is None]
    naming: dict[tuple[str, Path], list[Path]] = collections.defaultdict(list)
    for path in candidates if bare else ():
        for files in bare:
            for photo in (files.before, files.after):
                if annotates(path, photo) and _may_label(path, files):
                    naming[files.name, photo].append(path)

    def labelled(files: Files) -> Files:
        # One first photo may serve many pairs; then the labels are the second's.
        photos = (files.after,) if shared[files.before] > 1 else (files.before, files.after)
        paths = next(filter(None, (naming.get((files.name, photo)) for photo in photos)), [])
        if len(paths) > 1:
            raise UserError(f"Several files label the pair {files.name}. Keep one of them:{listing(paths)}")
        return dataclasses.replace(files, mask=paths[0]) if paths else files

    shared = collections.Counter(files.before for files in found)
    return [labelled(files) for files in found]


def with_labelme_beside(found: Iterable[Files]) -> list[Files]:
    """Gives each pair without a mask the file that LabelMe saved beside one of its photos."""

    def labelled(files: Files) -> Files:
        for photo in () if files.mask else (files.before, files.after):
            if (path := photo.with_suffix(".json")).is_file() and annotation_kind(path) == "labelme":
                return dataclasses.replace(files, mask=path)
        return files

    return [labelled(files) for files in found]


def with_coco_in(found: Sequence[Files], root: Path, *others: Path) -> list[Files]:
    """Labels pairs without a mask from the COCO files in `root`, in its `annotations/`, and directly in `others`."""
    if all(files.mask for files in found):
        return list(found)
    paths = [path for folder in (root, *others) for path in files_in(folder)]
    if annotations := subfolders(root).get("annotations"):
        paths += walk(annotations)
    coco = []
    for path in filter(is_annotation, dict.fromkeys(paths)):
        with contextlib.suppress(UserError):  # any program's JSON may lie here; it is named as passed over
            if annotation_kind(path) == "coco":
                coco.append(path)
    return with_annotations(found, coco)
