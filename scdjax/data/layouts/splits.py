"""The splits that a set gives: by lists of names, or by the folders that its pairs lie in."""

import collections
import dataclasses
import logging
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path, PurePosixPath

from scdjax.data import names
from scdjax.data.folds import FOLDS
from scdjax.data.pairs import GROUPS, Files
from scdjax.data.walking import files_in, normal_name, subfolders
from scdjax.errors import UserError, listing

log = logging.getLogger(__name__)


def in_order(candidates: Iterable[str]) -> list[tuple[str, str, str]]:
    """Of these folder or list names, each that names a split: itself, its split, and the prefix of its pairs' names."""
    splits = {name: split for name in candidates if (split := names.split_named(name))}
    numbers = {name: names.fold_number(name) for name in splits}
    usual = {name: splits[name] if number is None else f"fold{number}" for name, number in numbers.items()}
    uses = collections.Counter(usual.values())
    order = sorted(splits, key=lambda n: (numbers[n] or 0, GROUPS.index(splits[n]), n))
    return [(name, splits[name], f"{usual[name] if uses[usual[name]] == 1 else name}/") for name in order]


def say_how_folds_count(found: Iterable[tuple[str, str, str]]) -> None:
    """Logs which fold each folder or list is in whose number is too high for `data.fold`."""
    if moved := [f"{name} is in {split}" for name, split, _ in found if (names.fold_number(name) or 0) >= FOLDS]:
        log.info("Folds are numbered 0 to %d, so %s.", FOLDS - 1, ", ".join(moved))


def _with_the_rest(given: list[Files], rest: Iterable[Files]) -> list[Files]:
    """Where only held-out pairs are given, the others are for training. Else they are passed over."""
    if any(files.split not in ("val", "test") for files in given):
        return given
    return [dataclasses.replace(files, split="train") for files in rest] + given


def split_by_subfolder(found: Sequence[Files]) -> list[Files]:
    """For `A/train/x.png` beside `A/test/y.png`. Pairs without such subfolders stay as they are."""
    inside: dict[str, list[Files]] = collections.defaultdict(list)
    for files in found:
        inside[files.name.partition("/")[0] if "/" in files.name else ""].append(files)
    splits = in_order(inside)
    say_how_folds_count(splits)
    given = [
        dataclasses.replace(files, name=prefix + files.name.partition("/")[2], split=split)
        for folder, split, prefix in splits
        for files in inside.pop(folder)
    ]
    return _with_the_rest(given, (files for rest in inside.values() for files in rest)) if given else list(found)


def list_files(root: Path) -> list[Path]:
    """The text files in `root`/list that are named for a split."""
    folder = subfolders(root).get("list")
    return [p for p in files_in(folder) if p.suffix.lower() == ".txt" and names.split_named(p.stem)] if folder else []


def _spellings(line: str) -> Iterator[str]:
    """The names that a line may stand for, longest first: `A/site1/p.png` may be `site1/p` or `p`."""
    parts = PurePosixPath(normal_name(line).replace("\\", "/")).parts
    for start in range(len(parts)):
        name = "/".join(parts[start:])
        yield from (name, name.removesuffix(PurePosixPath(name).suffix))


def _read_list(path: Path, found: Sequence[Files]) -> list[Files]:
    exact = {files.name: files for files in found}
    caseless = {files.name.casefold(): files for files in found}
    lines = [line.strip() for line in path.read_text("utf-8-sig", "replace").splitlines() if line.strip()]
    listed = {
        line: next(filter(None, (exact.get(name) or caseless.get(name.casefold()) for name in _spellings(line))), None)
        for line in lines
    }
    if absent := [ascii(line) for line, files in listed.items() if files is None]:
        raise UserError(f"{path}, read as UTF-8, lists pairs that are not there:{listing(absent)}")
    return [files for line in lines if (files := listed[line])]


def split_by_lists(found: Sequence[Files], root: Path) -> list[Files]:
    """LEVIR-CD's flat form, with `list/train.txt` and the like. Empty where no list names a pair."""
    lists = {path.stem: path for path in list_files(root)}
    splits = in_order(lists)
    say_how_folds_count(splits)
    given: list[Files] = []
    for stem, split, _ in splits:
        there = {files.name for files in given if files.split == split}  # as from val.txt beside valid.txt
        given += [dataclasses.replace(f, split=split) for f in _read_list(lists[stem], found) if f.name not in there]
    listed = {files.name for files in given}
    return _with_the_rest(given, (files for files in found if files.name not in listed)) if given else []
