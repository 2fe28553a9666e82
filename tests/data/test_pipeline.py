import importlib
import itertools
import shutil

import jax
import numpy as np
import pytest
from support import save, write_pairs

from scdjax import config
from scdjax.cache import BudgetCache
from scdjax.data.augment import dsp_augment
from scdjax.data.patches import Patches
from scdjax.data.pipeline import batches
from scdjax.data.resized import Resizer
from scdjax.data.sources import open_pairs
from scdjax.data.splits import open_splits
from scdjax.data.training_set import with_labels, without_labels
from scdjax.errors import UserError
from scdjax.images.sizing import Sizing
from scdjax.synthetic.scenes import scene


def training_set(path, masks=True, **data):
    overrides = {f"data.{key}": value for key, value in {"path": path, "size": 32, **data}.items()}
    data = config.load("finetune", overrides).data
    splits = open_splits(data)
    sizing = Sizing(data.view, data.size).settled(splits.train[0].before().shape)
    resizer = Resizer(sizing, BudgetCache(data.cache_gb), masks=masks, aligner=None)
    return with_labels(splits, resizer, data, 0) if masks else without_labels(splits.train, resizer, data)


def take(pairs, count, **options):
    stream = batches(Patches(pairs, rotate=True), 4, seed=0, **options)
    return [
        np.concatenate([batch["before"], batch["after"], batch["mask"][..., None]], -1)
        for batch in itertools.islice(stream, count)
    ]


@pytest.fixture
def copy(photos, tmp_path):
    return shutil.copytree(photos, tmp_path / "copy")


def test_batches_depend_on_the_step_alone(photos):
    pairs = training_set(photos)
    whole = take(pairs, 10)
    assert len({row.tobytes() for batch in whole[:8] for row in batch}) == 32  # an epoch shows each example once
    np.testing.assert_array_equal(take(pairs, 3, start=7), whole[7:])
    np.testing.assert_array_equal(np.concatenate([take(pairs, 10, host=h, hosts=2) for h in (0, 1)], 1), whole)
    np.testing.assert_array_equal(take(training_set(photos, cache_gb=0), 10), whole)


def test_the_cache_keeps_to_its_budget(copy):
    cached, uncached = training_set(copy), training_set(copy, cache_gb=0)
    shutil.rmtree(copy)
    assert cached[0].before.shape == (32, 32, 3)
    with pytest.raises(UserError, match="does not exist"):
        uncached[0]


def test_a_pcd_panorama_gives_sixty_patches(tmp_path):
    for folder in ("t0", "t1"):
        save(tmp_path / folder / "00000002.jpg", np.zeros((224, 1024, 3), np.uint8))
    assert len(Patches(training_set(tmp_path, masks=False, size=256), rotate=True)) == 60


def test_a_prepared_set_gives_the_batches_of_its_folder(photos, tmp_path):
    prepare = importlib.import_module("scdjax.data_prep.builder").prepare
    assert prepare(photos, tmp_path / "set") == 10
    np.testing.assert_array_equal(
        take(training_set(tmp_path / "set", fold=1), 9), take(training_set(photos, fold=1), 9)
    )
    assert [(p.name, p.group) for p in open_pairs(tmp_path / "set")] == [(p.name, p.group) for p in open_pairs(photos)]
    with pytest.raises(UserError, match="not empty"):
        prepare(photos, tmp_path / "set")


def test_pretraining_opens_no_mask_and_no_test_pair(copy):
    for path in [*copy.glob("mask/*"), *copy.glob("t?/0000000[01].png")]:
        path.write_bytes(b"not an image")
    assert len(training_set(copy, masks=False)) == 8


def test_faults_are_named_together_before_training(copy):
    (copy / "t1/00000003.png").write_bytes(b"not an image")
    save(copy / "mask/00000001.png", np.zeros((5, 9), np.uint8))
    with pytest.raises(UserError, match=r"(?s)2 of 10 pairs.*00000003\.png.*mask of 00000001 is 9x5"):
        training_set(copy)


def test_missing_masks_stop_a_run_unless_that_is_meant(copy):
    (copy / "mask/00000004.png").unlink()
    with pytest.raises(UserError, match=r"(?s)partly_labelled.*00000004"):
        training_set(copy)
    assert len(training_set(copy, partly_labelled=True)) == 7


def test_the_rotations_of_a_pair_are_one_label(tmp_path):
    stems = [f"{sequence:03d}_1_00_{angle}" for sequence in range(4) for angle in (0, 90, 180, 270)]
    write_pairs(tmp_path / "train", stems)
    write_pairs(tmp_path / "test", ["009_1_00_0"])
    kept = training_set(tmp_path, label_fraction=0.25).pairs
    assert len(kept) == 4 and len({pair.name.rpartition("_")[0] for pair in kept}) == 1


def test_inverted_masks_stop_a_run(photos, tmp_path):
    write_pairs(tmp_path, [f"{i:08d}" for i in range(10)], invert=True)
    with pytest.raises(UserError, match=r"data\.mask"):
        training_set(tmp_path)
    np.testing.assert_array_equal(take(training_set(tmp_path, mask="black"), 2), take(training_set(photos), 2))


def test_masks_with_no_black_ground_stop_a_run_whatever_the_setting(copy):
    for path in copy.glob("mask/*"):
        save(path, 1 + scene(0, 64).mask % 2)
    with pytest.raises(UserError, match="nearly everywhere"):
        training_set(copy, mask="white")


def test_a_redrawn_mask_makes_another_set(copy):
    before = training_set(copy).digest
    shutil.copy(copy / "mask/00000004.png", copy / "mask/00000005.png")
    assert training_set(copy).digest != before


def test_dsp_views_are_photometric_and_mix_colour_grey_and_blur():
    image = scene(0, 64).before
    views = np.asarray(jax.jit(jax.vmap(dsp_augment, (0, None)))(jax.random.split(jax.random.key(0), 400), image))
    assert views.min() >= 0 and views.max() <= 255.01
    assert np.mean(np.ptp(views, axis=-1).max((1, 2)) < 1e-3) == pytest.approx(0.1, abs=0.04)
    assert np.mean(np.abs(views.mean((1, 2)) - image.mean((0, 1))).max(1) > 1) == pytest.approx(0.38, abs=0.07)
    assert np.median([np.corrcoef(view.mean(-1).ravel(), image.mean(-1).ravel())[0, 1] for view in views]) > 0.95
