"""Training sets from the labels file of a report. tests/reports/test_page.py saves such files in a browser."""

import json
import shutil

import numpy as np
import pytest
from support import FEWSHOT, write_pairs

from scdjax import IGNORE, UserError, config
from scdjax.data.folders import pairs_in_folders
from scdjax.data.sources import open_pairs
from scdjax.data.splits import open_splits
from scdjax.tasks.fewshot import Fewshot
from scdjax.weights.model import Constants

NAMES = [f"{i:08d}" for i in range(4)]  # the first two lie in the test fold
ACCEPTED, REJECTED, UNLABELLED = 1, 2, 3


@pytest.fixture
def site(tmp_path):
    return write_pairs(tmp_path / "site", NAMES, ("before", "after"))


def write_labels(path, root, verdict, saved="2025-01-01T00:00:00Z", version=1):
    """Version 1 of the format: one box in the first pair, and nothing else reviewed."""

    def listed(name):
        photos = [f"{time}/{name}.png" for time in ("before", "after")]
        sizes = [(root / photo).stat().st_size for photo in photos]
        return {"pair": name, "file_name": photos[0], "after": photos[1], "bytes": sizes}

    boxes = {UNLABELLED: [0, 0, 64, 64], verdict: [8, 16, 24, 8]}
    content = {
        "info": {"scdjax_labels": version, "date_created": saved, "root": str(root)},
        "categories": [{"id": i, "name": name} for i, name in enumerate(("changed", "_background_", "__ignore__"), 1)],
        "images": [{"id": 1, "width": 64, "height": 64, **listed(NAMES[0])}],
        "annotations": [{"image_id": 1, "category_id": kind, "bbox": box} for kind, box in boxes.items()],
        "unreviewed": [listed(name) for name in NAMES[1:]],
    }
    path.parent.mkdir(exist_ok=True)
    path.write_text(json.dumps(content))
    return path


def box_of(value):
    labels = np.full((64, 64), IGNORE)
    labels[16:24, 8:32] = value
    return labels


@pytest.mark.parametrize(
    ("place", "data"),
    [("labels.json", "labels.json"), ("site/mine.json", "site"), ("site/annotations/x.json", "site"),
     ("site/after/labels.json", "site/after")],
)  # fmt: skip
def test_the_file_or_its_folder_trains_on_every_pair(place, data, site, tmp_path):
    write_labels(tmp_path / place, site, ACCEPTED)
    splits = open_splits(config.load("fewshot", {"data.path": tmp_path / data}).data)
    masks = {pair.name: pair.mask for pair in splits.train}
    assert sorted(masks) == NAMES and np.array_equal(masks.pop(NAMES[0])(), box_of(1)) and not any(masks.values())


def test_photos_that_have_moved_are_found_around_the_file_or_named(site, tmp_path, caplog):
    labels = write_labels(tmp_path / "downloads/labels.json", site, ACCEPTED)
    strangers = write_pairs(labels.parent, NAMES[::-1], ("before", "after"))
    assert {pair.photo.parents[1] for pair in open_pairs(labels)} == {site} and not caplog.text
    moved = site.rename(tmp_path / "moved")
    assert open_pairs(labels) and "have changed since" in caplog.text
    shutil.rmtree(strangers / "before")
    with pytest.raises(UserError, match="Put it in the folder that now holds before/00000000"):
        open_pairs(labels)
    assert {pair.photo.parents[1] for pair in open_pairs(shutil.copy(labels, moved / "after"))} == {moved}


def test_the_last_saved_file_counts_and_a_mask_before_it(site, caplog):
    write_labels(site / "labels (1).json", site, REJECTED, saved="2025-01-02T00:00:00Z")
    write_labels(site / "labels.json", site, ACCEPTED)
    assert np.array_equal(open_pairs(site)[0].mask(), box_of(0)) and not caplog.text
    write_pairs(site, NAMES[:1], ("before", "after", "mask"))
    first = open_pairs(site)[0]
    assert first.group == "fold0" and IGNORE not in first.mask() and "instead of their review" in caplog.text


def test_detect_takes_the_file_as_labels_of_the_same_pairs_only(site):
    labels = write_labels(site / "labels.json", site, ACCEPTED)
    first, *others = pairs_in_folders(site / "before", site / "after", labels)
    assert np.array_equal(first.pair().mask(), box_of(1)) and not any(files.mask for files in others)
    with pytest.raises(UserError, match="in the same order"):
        pairs_in_folders(site / "after", site / "before", labels)[0].pair().mask()


def test_a_cut_or_newer_file_is_refused(site):
    labels = write_labels(site / "labels.json", site, ACCEPTED, version=2)
    with pytest.raises(UserError, match="newer scdjax"):
        open_pairs(labels)
    labels.write_text(labels.read_text()[:200])
    with pytest.raises(UserError, match=r"labels\.json is no readable"):
        open_pairs(site)


@pytest.mark.parametrize(("verdict", "value", "lack"), [(ACCEPTED, 1, "only change"), (REJECTED, 0, "no change")])
def test_one_verdict_alone_trains_with_the_rest_as_unlabelled(verdict, value, lack, site):
    settings = FEWSHOT | {"data.path": write_labels(site / "labels.json", site, verdict)}
    task = Fewshot(config.load("fewshot", settings))
    task.set_up(Constants())
    pair, box = task.examples.pairs[0], box_of(value).repeat(2, 0).repeat(2, 1)
    assert pair.guess is not None and np.array_equal(np.where(pair.labelled, pair.mask, IGNORE), box)
    assert IGNORE not in pair.mask and not task.examples.pairs[1].labelled.any()
    with pytest.raises(UserError, match=f"The labels mark {lack}"):
        Fewshot(config.load("fewshot", settings | {"data.unlabelled": 0})).set_up(Constants())
