"""From a data folder to its pairs, with an account of every other file there."""

from pathlib import Path

from scdjax.data.folders import paths_of
from scdjax.data.layouts.registry import recognise
from scdjax.data.layouts.splits import list_files
from scdjax.data.pairs import Files
from scdjax.data.reviewed import reviews_in, with_reviews
from scdjax.data.walking import is_image, report_passed_over, subfolders
from scdjax.errors import UserError
from scdjax.images.annotations import is_review
from scdjax.plugins import HOW_TO_ADD


def _no_pairs(root: Path) -> UserError:
    present = ", ".join(path.name for path in list(subfolders(root).values())[:8])
    return UserError(
        f"{root} holds no pairs{f' (its folders: {present})' if present else ''}. Put the images in two folders there "
        "(before and after, t0 and t1, or A and B), with the same name in each, and any masks in a third (mask or "
        f"label). docs/data.md lists more layouts. For that of a plug-in, {HOW_TO_ADD}."
    )


def find_files(root: Path, fold: int = 0, *, singles: bool = False) -> list[Files]:
    """Every pair under `root`. Files that are in no pair are counted and named in the log.

    Args:
        root: The data folder, or the labels file that a report saved.
        fold: Matters only to a set that holds a copy of itself for each fold, as the pre-cut PCD does.
        singles: Whether a folder in no known layout gives each image under it, paired with itself.
    """
    if is_review(root):
        return with_reviews([], [root])
    if root.is_file():
        raise UserError(f"The data folder {root} is a file, and not the labels that a report saves. Give a folder.")
    if not root.is_dir():
        raise UserError(f"The data folder {root} does not exist.")
    found = recognise(root)
    if reviews := reviews_in(root):
        found = with_reviews(found, reviews)
    if not found and singles:
        images = sorted(filter(is_image, root.rglob("*")))
        found = [Files(str(path.relative_to(root)), path, path, split="train") for path in images]
    if not found:
        raise _no_pairs(root)

    report_passed_over([root], paths_of(found) | {*list_files(root), *reviews})
    if chosen := [files for files in found if files.only_in_fold in (None, fold)]:
        return chosen
    present = ", ".join(sorted({str(files.only_in_fold) for files in found}))
    raise UserError(f"{root} has a folder for each fold, but none for fold {fold}. Choose one of {present}.")
