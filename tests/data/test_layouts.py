"""Each layout, on a small tree."""

import numpy as np
import pytest
from support import save, write_pairs

from scdjax.data.pairs import select
from scdjax.data.sources import open_pairs
from scdjax.errors import UserError
from scdjax.synthetic.scenes import CAMERAS, scene

FIRST = scene(0, 64, CAMERAS["generated-still"])
NUMBERS = [f"{i:08d}" for i in (0, 1, 2, 13)]


def names(root, split, fold=0):
    return [pair.name for pair in select(open_pairs(root, fold=fold), split, fold, root)]


def assert_first_is_read(root):
    pair = open_pairs(root)[0]
    np.testing.assert_array_equal(pair.mask(), FIRST.mask)
    assert (
        np.abs(pair.before().pixels.astype(int) - FIRST.before).mean()
        < 6
        > np.abs(pair.after().pixels.astype(int) - FIRST.after).mean()
    )


@pytest.mark.parametrize("folders", [("t0", "t1", "mask"), ("A", "B", "label"), ("Before", "After", "mask")])
def test_own_photos_match_by_stem_among_litter(tmp_path, folders):
    root = write_pairs(tmp_path / "my phötos", [f"IMG 1.{i}" for i in range(5)], folders, (".JPG", ".png", ".bmp"))
    for litter in ("._IMG 1.0.JPG", ".DS_Store", "Thumbs.db"):
        (root / folders[0] / litter).write_bytes(b"\0")
    assert_first_is_read(root)
    held_out = names(root, "test")
    assert len(held_out) == 1 and len(names(root, "train")) == 4
    write_pairs(root, ["later"], folders)
    assert set(held_out) <= set(names(root, "test"))


@pytest.mark.parametrize("masks", ["ground_truth", "mask/bmp"])
def test_pcd_has_folds_and_black_bitmaps(tmp_path, masks):
    for subset in ("TSUNAMI", "GSV"):
        write_pairs(tmp_path / subset, NUMBERS, ("t0", "t1", masks), (".jpg", ".jpg", ".bmp"), invert=True)
    assert_first_is_read(tmp_path)
    assert names(tmp_path / "GSV", "test", 1) == ["00000002", "00000013"]
    assert names(tmp_path, "test") == [f"{subset}/{stem}" for subset in ("TSUNAMI", "GSV") for stem in NUMBERS[:2]]


def test_given_splits(tmp_path):
    for fold in (0, 1):
        for split in ("train", "test"):
            write_pairs(tmp_path / "pcd_5cv" / f"set{fold}" / split, [f"{fold}_1_00_0"])
    assert names(tmp_path, "test", 1) == ["test/1_1_00_0"]
    assert names(tmp_path / "pcd_5cv" / "set0", "train") == ["train/0_1_00_0"]  # as binary255 and LEVIR-CD lie


def test_levir_lists_from_windows(tmp_path):
    write_pairs(tmp_path, ["a", "b", "c"], ("A", "B", "label"))
    (tmp_path / "list").mkdir()
    (tmp_path / "list" / "train.txt").write_bytes(b"\xef\xbb\xbfa.png \r\nA\\c.png\r\n\r\n")
    (tmp_path / "list" / "test.txt").write_text("b")
    assert (names(tmp_path, "train"), names(tmp_path, "test")) == (["a", "c"], ["b"])
    with pytest.raises(UserError, match=r"val split .* is empty"):
        names(tmp_path, "val")


@pytest.mark.parametrize(
    "folders", [("raw/{}/RGB", "raw/{}/RGB", "raw/{}/GT"), ("Image_T0/{}", "Image_T1/{}", "gt_fold/{}")]
)
def test_vl_cmu_cd_splits_by_sequence(tmp_path, folders):
    colours = np.where(FIRST.mask[..., None], np.uint8([237, 28, 36]), np.uint8(255))
    for sequence in ("000", "001", "006"):
        for folder, name, array in zip(folders, ("1_00", "2_00", "gt00"), (*FIRST[:2], colours), strict=True):
            save(tmp_path / folder.format(sequence) / f"{name}.png", array)
    assert_first_is_read(tmp_path)
    assert (names(tmp_path, "train"), names(tmp_path, "test")) == (["001_00"], ["000_00", "006_00"])


def test_changesim_has_dark_classes(tmp_path):
    dark = FIRST.mask[..., None] * np.uint8([0, 12, 0])
    for split in ("Train", "Test"):
        for folder, array in (("rgb", FIRST.before), ("t0/rgb", FIRST.after), ("change_segmentation", dark)):
            save(tmp_path / f"Query/Query_Seq_{split}/Warehouse_0/Seq_0" / folder / "7.png", array)
    assert_first_is_read(tmp_path)
    assert names(tmp_path, "test") == ["test/Warehouse_0/Seq_0/7"]


@pytest.mark.parametrize(
    ("extra", "message"), [("t1/lone.png", "no partner"), ("mask/lone.png", "no pair"), ("t0/a.JPG", "one name")]
)
def test_stray_files_are_named(tmp_path, extra, message):
    save(write_pairs(tmp_path, ["a"]) / extra, FIRST.before)
    with pytest.raises(UserError, match=message) as error:
        open_pairs(tmp_path)
    assert extra in str(error.value)
