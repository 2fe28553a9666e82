"""A pair of photos, wherever it is stored, and the splits of a set of them."""

import dataclasses
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

import numpy as np

from scdjax.config import FOLD_RULE
from scdjax.data.flow_files import read_flow
from scdjax.data.folds import FOLDS, HOW_FOLDS_ARE_MADE, fold_of
from scdjax.errors import UserError
from scdjax.images.annotations import is_review
from scdjax.images.frame import Frame
from scdjax.images.masks import read_mask
from scdjax.images.reading import read_frames

SPLITS = ("train", "val", "test")
GROUPS = (*SPLITS, *(f"fold{fold}" for fold in range(FOLDS)))
MASK_POLARITIES = ("white", "black", "any", "vl-cmu-cd")


@dataclasses.dataclass(frozen=True)
class Pair:
    """Its parts are read when they are called. Masks and flow are in the frame of `before`."""

    name: str
    group: str
    """One of SPLITS where the set gives its split, else `fold0` to `fold4`."""
    frames: Callable[[], tuple[Frame, Frame]]
    mask: Callable[[], np.ndarray] | None = None
    flow: Callable[[], np.ndarray] | None = None
    """True pixel offsets at which `after` shows each pixel; NaN outside its view."""
    classes: Callable[[], np.ndarray] | None = None
    """The semantic class of each pixel of `before`."""
    scene: str | None = None
    """Equal for copies of one pair, such as its rotations. None for a pair that has no copies."""
    photo: Path | None = None
    """The file of `before`, if it has one of its own."""
    from_review: bool = False
    """Whether a report labels it. It may then have no mask, and its ignored pixels were merely not reviewed."""
    reviewed_whole: bool = False
    """Whether that review also says where nothing changed."""

    def before(self) -> Frame:
        return self.frames()[0]

    def after(self) -> Frame:
        return self.frames()[1]


@dataclasses.dataclass(frozen=True)
class Files:
    """Where one pair lies on disk. A layout yields one for each pair.

    Args:
        name: Unique within the set. It may hold slashes.
        before: The photo in whose frame the mask is drawn; as a rule, the earlier one.
        after: The other photo.
        mask: A mask image, or a LabelMe or COCO file. None for a pair without labels.
        split: `train`, `val`, `test`, or `fold0` to `fold4`. With None, the pair falls into a fold by its name.
        mask_polarity: Change is drawn `white`, `black`, in `any` colour but black, or in the classes of `vl-cmu-cd`.
        scored: A mask that is white where pixels count. The others are in no loss and no score.
        flow: The true flow, (height, width, 2): a `.npy` file, or an `.npz` file with the key `flow`.
        scene: Equal for copies of one pair, such as its rotations. They share a fold, and count as one label.
        only_in_fold: For a set that holds a copy of itself for each fold: the fold whose copy this pair is in.
        from_review: Set for the pairs of a report's labels file, which need not be labelled in full or at all.
        reviewed_whole: Set for those of them that were reviewed as a whole.

    Example:
        >>> Files("gate", before=Path("2023/gate.jpg"), after=Path("2024/gate.jpg"), split="test").pair().group
        'test'
    """

    name: str
    before: Path
    after: Path
    mask: Path | None = None
    split: str | None = None
    mask_polarity: str = "white"
    _: dataclasses.KW_ONLY
    scored: Path | None = None
    flow: Path | None = None
    scene: str | None = None
    only_in_fold: int | None = None
    from_review: bool = False
    reviewed_whole: bool = False

    def __post_init__(self) -> None:
        for field in ("before", "after", "mask", "scored", "flow"):
            path = getattr(self, field)
            if path is not None and not isinstance(path, Path):
                object.__setattr__(self, field, Path(path))
        for field, choices in (("split", (*GROUPS, None)), ("mask_polarity", MASK_POLARITIES)):
            if (value := getattr(self, field)) not in choices:
                raise UserError(f"The pair {self.name} has {field}={value!r}. Choose one of {choices}.")

    def pair(
        self, mask_polarity: str = "auto", *, bands: tuple[int, ...] | None = None, fold_rule: int = FOLD_RULE
    ) -> Pair:
        """The pair, unread. Any `mask_polarity` but `auto` overrides the layout's."""
        polarity = self.mask_polarity if mask_polarity == "auto" else mask_polarity
        read = partial(read_mask, photo=self.before, after=self.after, scored=self.scored)
        return Pair(
            self.name,
            self.split or fold_of(self.name, self.scene, fold_rule),
            frames=partial(read_frames, self.before, self.after, bands=bands),
            mask=partial(read, self.mask, polarity) if self.mask else None,
            flow=partial(read_flow, self.flow) if self.flow else None,
            scene=self.scene,
            photo=self.before,
            from_review=self.from_review or bool(self.mask and is_review(self.mask)),
            reviewed_whole=self.reviewed_whole,
        )


def has_folds(pairs: Sequence[Pair]) -> bool:
    """Whether the set is divided into folds, rather than into train, val and test."""
    return any(pair.group not in SPLITS for pair in pairs)


def members(pairs: Sequence[Pair], split: str, fold: int) -> list[Pair]:
    """The pairs of `train`, `val`, `test` or `all`. Of a set in folds, `fold` is the test split."""

    def split_of(pair: Pair) -> str:
        return pair.group if pair.group in SPLITS else "test" if pair.group == f"fold{fold}" else "train"

    return [pair for pair in pairs if split in ("all", split_of(pair))]


def select(pairs: Sequence[Pair], split: str, fold: int, source: object) -> list[Pair]:
    """The members of a split, which must not be empty."""
    if chosen := members(pairs, split, fold):
        return chosen
    raise UserError(
        f"The {split} split of {source} is empty{f' for fold {fold}' if has_folds(pairs) else ''}: its {len(pairs)} "
        f"pairs lie in {', '.join(sorted({pair.group for pair in pairs}))}. Choose another fold or split; the split "
        f"`all` takes every pair.{f' {HOW_FOLDS_ARE_MADE}' if has_folds(pairs) else ''}"
    )
