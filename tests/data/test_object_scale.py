"""A run with `data.size=-1` sees small changes larger."""

import dataclasses

import numpy as np
import pytest
from support import save

from scdjax import config
from scdjax.data.object_scale import at_size, typical_side
from scdjax.data.splits import open_splits
from scdjax.tasks.registry import make_task


def task_on(root, side, changes, settings=(), constants=None):
    """Pairs of `side` pixels, each with a square change of one of the sides `changes`."""
    for index, change in enumerate(changes):
        before, mask = np.full((side, side, 3), index, np.uint8), np.zeros((side, side), np.uint8)
        mask[:change, :change] = 255
        save(root / "before" / f"{index}.png", before)
        save(root / "after" / f"{index}.png", before | mask[..., None])
        save(root / "mask" / f"{index}.png", mask)
    data = {"path": root, "split": "all", "size": -1, "view": "area"} | dict(settings)
    overrides = {"init": "random", "model.encoder": "resnet18"} | {f"data.{key}": x for key, x in data.items()}
    return make_task(config.load("finetune", overrides), constants)


def test_specks_and_ignored_pixels_do_not_count_as_objects():
    mask = np.zeros((100, 100), np.uint8)
    assert typical_side(mask) is None
    mask[:20, :20], mask[30:50:2, ::10], mask[60:] = 1, 1, 255
    assert typical_side(mask) == 20


@pytest.mark.parametrize(
    ("side", "changes", "size"),
    [
        (1024, (200, 200), 576),
        (1024, (48, 0, 0), 768),
        (1600, (20, 20, 900), 1024),
        (704, (10, 10), 704),  # no more pixels than the photos have
        (400, (10, 10), 576),
    ],
)
def test_the_size_follows_the_changes(side, changes, size, tmp_path):
    task = task_on(tmp_path, side, changes)
    assert task.model.sizing.size == task.config.data.size == size
    assert task.pairs[0].before.shape[:2] == task.pairs[0].mask.shape == (size, size)


def test_a_size_that_was_given_or_that_the_run_began_with_stays(tmp_path):
    assert task_on(tmp_path, 1024, (20, 20), {"size": 256}).model.sizing.size == 256
    begun = task_on(tmp_path, 1024, (20, 20)).constants
    assert begun.sizing["size"] == 1024
    by_another_rule = dataclasses.replace(begun, sizing=begun.sizing | {"size": 640})
    assert task_on(tmp_path, 1024, (20, 20), constants=by_another_rule).pairs[0].mask.shape == (640, 640)


def test_labels_that_were_not_drawn_have_no_say(tmp_path):
    tasks = [task_on(tmp_path, 1024, (20, 200), {"label_fraction": share}) for share in (0.5, 1.0)]
    assert typical_side(tasks[0].pairs.pairs[0].mask()) == 20
    assert [task.model.sizing.size for task in tasks] == [1024, 576]


def test_a_larger_size_keeps_fewer_pairs_without_labels(tmp_path):
    pairs = task_on(tmp_path, 64, (20,) * 12, {"size": 576}).pairs
    enlarged = at_size(dataclasses.replace(pairs, labelled=2), 1024, unlabelled=25)
    assert (enlarged.labelled, len(enlarged), len(enlarged.summaries)) == (2, 5, 5)


def test_a_sweep_that_opens_generated_scenes_before_any_run_gets_the_usual_size():
    automatic, usual = (open_splits(config.load("fewshot", {"data.size": size}).data) for size in (-1, 576))
    assert automatic.train[0].before().shape == usual.train[0].before().shape
