"""`load`, `series`, `train` and `evaluate`: the commands as functions. Each imports what it needs when it is called."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from ml_collections import ConfigDict

    from scdjax.files import PathLike
    from scdjax.geometry.warp import Warp
    from scdjax.images.ignored import MaskLike
    from scdjax.images.reading import ImageLike
    from scdjax.inference.detector import Detector
    from scdjax.inference.series.run import OnPhoto, Series
    from scdjax.weights.model import Model


def load(
    model: PathLike | Model | None = None,
    *,
    align: bool = True,
    scale: float | None = None,
    threshold: float | None = None,
    precision: str = "auto",
    batch_size: int | None = None,
    bands: Sequence[int] | int | str | None = None,
    aligner: PathLike | Callable[[Any, Any], Warp] | None = None,
    ignore: MaskLike | None = None,
    min_area: int = 0,
) -> Detector:
    """Makes a detector.

    Args:
        model: A run folder, a model file, an encoder's weights, or what `train` returned. Without one, the detector
            that needs no training.
        align: False compares the photos as they lie.
        scale: The factor by which photos are resized for the network. By default the model chooses.
        threshold: The probability above which a pixel is change. By default the model's.
        precision: `float32`, `bfloat16`, or `auto`, which is float32 on a CPU and bfloat16 on accelerators.
        batch_size: Tiles in one call of the network. By default one for a CPU, and four for each accelerator.
        bands: The three bands of a raster to compare, or one, counted from 1. By default those that the model was
            trained on, or else the file's red, green and blue.
        aligner: In place of the model's own: a `warp` run, or a function from two frames to a `Warp`.
        ignore: What to leave out of masks, objects and scores, in the first photo's frame: an array that is true
            there, a mask file that is white there, a LabelMe or COCO file, or a folder of files by the pairs' names.
        min_area: Regions of change with fewer pixels than this are dropped.

    Raises:
        UserError: With a message that names the file or argument, and the mend.

    Example:
        >>> result = scdjax.load("runs/mine", threshold=0.6).detect("before.jpg", "after.jpg")  # doctest: +SKIP
    """
    from scdjax.config import parse_bands
    from scdjax.inference.detector import Detector
    from scdjax.inference.loading import change_model

    if isinstance(bands, str | int):
        bands = parse_bands(str(bands), "bands")
    options: dict[str, Any] = {"scale": scale, "threshold": threshold, "precision": precision, "batch_size": batch_size}
    options |= {"ignore": ignore, "min_area": min_area}
    if model is None or isinstance(model, str | os.PathLike):
        options["name"] = "default" if model is None else os.fspath(model)
    return Detector(change_model(model), align=align, aligner=aligner, bands=bands, **options)


def series(
    photos: PathLike | Iterable[ImageLike],
    model: PathLike | Model | Detector | None = None,
    *,
    against: str = "first",
    persist: int = 1,
    output: PathLike | None = None,
    on_photo: OnPhoto | None = None,
) -> Series:
    """Finds what appeared and vanished in many photos of one place, and when.

    Args:
        photos: A folder, whose photos are ordered by their EXIF times or else their names; or a list, in its order.
        model: A detector, with its `ignore` and `min_area`, or anything that `load` takes.
        against: What each photo is compared with: the `first`, or the `previous`, under which slow drift is no change.
        persist: For how many photos a change must stay in one place.
        output: A folder for events.json, the timeline, the aligned photos and a report page.
        on_photo: Is called for each usable photo with its line of the timeline, its pixels in the first photo's frame,
            and its `Result`, which is None for the first.

    Example:
        >>> events = scdjax.series("gate", scdjax.load(ignore="clock.png"), persist=3).events  # doctest: +SKIP
    """
    from scdjax.inference.detector import Detector
    from scdjax.inference.series.order import shots_of
    from scdjax.inference.series.run import check_options, follow
    from scdjax.reports.series import follow_with_report, plan

    check_options(against, persist)
    detector = model if isinstance(model, Detector) else load(model)
    masks = detector.ignore.files if detector.ignore else []
    shots = shots_of(photos, masks)
    if output is None:
        return follow(detector, shots, against, persist, on_photo)
    title = f"Events in {photos}" if isinstance(photos, str | Path) else "Events"
    return follow_with_report(detector, shots, plan(shots, Path(output), masks), title, against, persist, on_photo)


def train(config: ConfigDict | PathLike, workdir: PathLike, overrides: Mapping[str, object] | None = None) -> Model:
    """Trains in a folder, or goes on with the run that is there.

    Args:
        config: A config, the name of one, or the path of a config file.
        workdir: The run folder. It gets `model.safetensors`, `report.html`, the logs and the checkpoints.
        overrides: Values by dotted key, as `--config.KEY=VALUE` gives them.

    Returns:
        The model of the last step, which `load` and `evaluate` take.

    Example:
        >>> model = scdjax.train("fewshot", "runs/mine", {"data.path": "photos"})  # doctest: +SKIP
    """
    from scdjax.config import load as load_config
    from scdjax.training import loop

    return loop.train(load_config(config, overrides), workdir)


def evaluate(
    model: PathLike | Model | Detector | None,
    data: PathLike,
    *,
    split: str | None = None,
    fold: int | None = None,
    mask: str = "auto",
    limit: int = 0,
    corruptions: bool = False,
    viewpoint: bool = False,
    output: PathLike | None = None,
) -> dict[str, Any]:
    """Scores a detector on labelled pairs.

    Args:
        model: A detector, or anything that `load` takes.
        data: A folder of pairs with masks, a prepared set, or the name of generated scenes.
        split: `train`, `val`, `test` or `all`. By default `test`, or `all` where nothing was held out. Pairs that
            the model has trained on are left out, unless this is `train`, or `all` of the set that it trained on.
        fold: Which fold is the test split. By default the one that the model's training held out.
        mask: The colour that marks change in the masks: `white`, `black` or `auto`.
        limit: Scores only this many pairs, spread over the split. 0 is all.
        corruptions: Also scores under 15 corruptions at 5 severities.
        viewpoint: Also scores with the camera turned by up to 30 degrees.
        output: A folder for a report page and a CSV file.

    Returns:
        What `scdjax evaluate --json` prints; docs/evaluation.md defines each entry.

    Example:
        >>> scdjax.evaluate("runs/mine", "photos", split="val")["f1"]  # doctest: +SKIP
    """
    from scdjax.evaluation import protocol
    from scdjax.inference.detector import Detector
    from scdjax.reports.scores import evaluate_with_report

    detector = model if isinstance(model, Detector) else load(model)
    options: dict[str, Any] = {"split": split, "fold": fold, "mask_polarity": mask, "limit": limit}
    options |= {"corruptions": corruptions, "viewpoint": viewpoint, "suggest": True}
    if output is None:
        return protocol.evaluate(detector, data, **options)
    return evaluate_with_report(detector, data, Path(output), **options)
