"""Each layout, on a small tree."""

import json

import numpy as np
import pytest
from support import save, write_pairs

from scdjax.data.folders import pair_of_files, pairs_in_folders
from scdjax.data.layouts import LAYOUTS, Files, find_files, register_layout
from scdjax.data.pairs import select
from scdjax.data.sources import open_pairs
from scdjax.errors import UserError
from scdjax.images.masks import IGNORE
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


def touch(root, *paths):
    """Finding pairs opens no image, so empty files will do."""
    for path in paths:
        (root / path).parent.mkdir(parents=True, exist_ok=True)
        (root / path).touch()
    return root


def tree(root, folders, stems):
    return touch(root, *(f"{folder}/{stem}.png" for folder in folders.split() for stem in stems.split()))


def groups(root, **options):
    return {pair.name: pair.group for pair in open_pairs(root, **options)}


def paths(root, found=None):
    return {
        files.name: " ".join(
            path.relative_to(root).as_posix() for path in (files.before, files.after, files.mask, files.scored) if path
        )
        for files in found or find_files(root)
    }


def test_a_plug_in_is_asked_first(tmp_path, monkeypatch):
    monkeypatch.setattr(LAYOUTS, "_parts", {name: LAYOUTS[name] for name in LAYOUTS})

    @register_layout("backwards")
    def backwards(root):
        if (root / "backwards.txt").exists():
            yield Files("00000002", before=str(root / "t1/a.png"), after=root / "t0/a.png")

    tree(tmp_path, "t0 t1", "a")
    assert paths(tmp_path) == {"a": "t0/a.png t1/a.png"}
    touch(tmp_path, "backwards.txt")
    assert paths(tmp_path) == {"00000002": "t1/a.png t0/a.png"}
    assert groups(tmp_path) == {"00000002": "fold1"}
    with pytest.raises(UserError, match="split='dev'"):
        Files("a", tmp_path, tmp_path, split="dev")


@pytest.mark.parametrize(
    ("name", "files"),
    [
        ("x", "pre/x.jpg post/x.jpg gt/x.png"),
        ("x", "T1/x.jpg T2/x.jpg masks/x.png"),
        ("x", "im1/x.jpg im2/x.jpg GT/x.png valid/x.png"),
        ("x", "Time_1/x.jpg Time_2/x.jpg Ground-Truth/x.png scored/X.png"),
        ("IMG_1", "before/IMG_1.JPG after/img_1.jpg mask/Img_1.png"),
        ("x", "before/x.jpg after/x.jpg mask/x_mask.png"),
        ("x_pre", "A/x_pre.jpg B/x_post.jpg label/x.png"),
        ("site1/p", "before/site1/p.jpg after/Site1/p.jpg mask/site1/p.png"),
        ("site1/p", "site1/before/p.jpg site1/after/p.jpg site1/mask/p.png"),
        ("x", "x_before.jpg x_after.jpg x_mask.png x_valid.png"),
        ("x_1", "x_1-T1.jpg X_1-t2.jpg masks/x_1.png"),
        ("x", "images/x_A.jpg images/x_B.jpg labels/x.png"),
        ("s/p", "A/s/p.jp2 B/s/p.JP2"),
        ("7", "before_7.jpg after_7.jpg mask_7.png"),
        ("x", "x/before.jpg x/after.jpg x/mask.png"),
        ("train/x", "A/train/x.jpg B/train/x.jpg label/train/x.png"),
        ("val/x", "valid/A/x.jpg valid/B/x.jpg valid/label/x.png valid/valid/x.png"),
        ("test/x", "Testing/x_pre.jpg Testing/x_post.jpg Testing/x_gt.png"),
    ],
)
def test_ways_to_name_a_pair(tmp_path, caplog, name, files):
    assert paths(touch(tmp_path, *files.split())) == {name: files}
    assert not caplog.text


def test_exact_names_come_before_loose_ones(tmp_path):
    tree(tmp_path, "t0 t1 t2", "x x_mask")
    assert paths(tmp_path) == {"x": "t0/x.png t1/x.png", "x_mask": "t0/x_mask.png t1/x_mask.png"}


def test_sites_may_be_called_a_and_b(tmp_path):
    tree(tmp_path, "A/pre A/post B/pre B/post", "x")
    assert paths(tmp_path) == {"A/x": "A/pre/x.png A/post/x.png", "B/x": "B/pre/x.png B/post/x.png"}


def test_files_that_are_passed_over_are_counted_and_named(tmp_path, caplog):
    tree(tmp_path, "before after before/thumbs", "a b")
    touch(tmp_path, "before/c.cr2", "after/.hidden", "after/Thumbs.db", "__MACOSX/a.png", "after/@eaDir/a.png")
    touch(tmp_path, "before/a.png.aux.xml", "before/a.png.ovr", "before/a.tfw")
    (tmp_path / "after/loop").symlink_to(tmp_path / "after")
    assert list(groups(tmp_path)) == ["a", "b"]
    assert caplog.messages == [
        f"Passed over 3 files that are in no pair: {tmp_path}/before/c.cr2, {tmp_path}/before/thumbs/ (2 files)"
    ]


@pytest.mark.parametrize(
    ("folders", "expected"),
    [
        ("fold1 fold2 fold3 fold4 fold5", "fold1 fold2 fold3 fold4 fold0"),
        ("test fold0 fold1", "test fold0 fold1"),
        ("Fold_01 Fold_02 Fold_10", "fold1 fold2 fold0"),
        ("Training validation testing", "train val test"),
        ("train_set val valid", "train val val"),
    ],
)
@pytest.mark.parametrize("form", ["{split}/{time}/x.png", "{time}/{split}/x.png"])
def test_every_split_folder_is_read(tmp_path, folders, expected, form):
    touch(tmp_path, *(form.format(split=split, time=time) for split in folders.split() for time in "AB"))
    assert list(groups(tmp_path).values()) == expected.split()


def test_a_copy_for_each_fold_may_count_from_one(tmp_path):
    for number in (1, 5):
        tree(tmp_path / f"fold{number}", "train/A train/B test/A test/B", f"x{number}")
    assert groups(tmp_path) == {"train/x5": "train", "test/x5": "test"}
    with pytest.raises(UserError, match="none for fold 2"):
        groups(tmp_path, fold=2)


@pytest.mark.parametrize(
    ("lists", "expected", "passed_over"),
    [
        ({"training": "a", "valid": "B.PNG", "Test": "A/s/c.png"}, {"a": "train", "b": "val", "s/c": "test"}, None),
        ({"test": "b"}, {"a": "train", "s/c": "train", "b": "test"}, None),
        ({"train": "a", "test": "s/c"}, {"a": "train", "s/c": "test"}, "A/b.png"),
        ({"demo": "a"}, {"a": "fold2", "b": "fold3", "s/c": "fold1"}, "demo.txt"),
    ],
)
def test_lists(tmp_path, caplog, lists, expected, passed_over):
    tree(tmp_path, "A B", "a b s/c")
    for name, text in lists.items():
        (touch(tmp_path, f"list/{name}.txt") / f"list/{name}.txt").write_text(text)
    assert groups(tmp_path) == expected
    assert passed_over in caplog.text if passed_over else not caplog.text


@pytest.mark.parametrize(
    "pattern", ["2024{:02d}01", "20{:02d}0615", "202403{:02d}", "site{}/photo", "IMG_{}", "{:08d}", "121000{:02d}"]
)
def test_every_fold_gets_pairs(tmp_path, pattern):
    tree(tmp_path, "A B", " ".join(pattern.format(number) for number in range(1, 13)))
    assert len(set(groups(tmp_path).values())) == 5
    if pattern.startswith(("IMG", "{", "121")):
        assert groups(tmp_path) == groups(tmp_path, fold_rule=1)


def test_the_first_fold_rule_stays_and_a_full_fold_is_explained(tmp_path, caplog):
    tree(tmp_path, "A B", " ".join(f"2024{month:02d}01" for month in range(1, 13)))
    assert set(groups(tmp_path, fold_rule=1).values()) == {"fold0"}
    assert "12 of the 12 pairs" in caplog.text
    with pytest.raises(UserError, match="follows from its name"):
        select(open_pairs(tmp_path, fold_rule=1), "train", 0, tmp_path)


def test_changesim_leaves_out_dust_and_dark(tmp_path, caplog):
    for sequence in ("Seq_0", "Seq_0_dust", "Seq_1", "Seq_1_dark"):
        tree(tmp_path / "Query/Query_Seq_Test/Warehouse_6" / sequence, "rgb t0/rgb change_segmentation", "0")
    assert list(groups(tmp_path)) == ["test/Warehouse_6/Seq_0/0", "test/Warehouse_6/Seq_1/0"]
    assert "Seq_0_dust/ (3 files)" in caplog.text


def test_the_rotations_of_binary255_are_one_scene(tmp_path):
    stems = " ".join(f"001_1_{frame}_{angle}" for frame in ("00", "01") for angle in (0, 90, 180, 270))
    tree(tmp_path, "train/t0 train/t1 train/mask", stems)
    tree(tmp_path, "test/t0 test/t1 test/gt", "000_1_00_0")
    tree(tmp_path, "raw/000/RGB", "1_00 2_00")
    pairs = open_pairs(tmp_path)
    assert [pair.scene for pair in pairs] == 4 * ["train/001_1_00_0"] + 4 * ["train/001_1_01_0"] + ["test/000_1_00_0"]
    assert all(pair.mask for pair in pairs)
    assert len({(pair.scene, pair.group) for pair in open_pairs(tmp_path / "train")}) == 2


def test_a_heap_of_photos_is_no_set_of_pairs(tmp_path):
    tree(tmp_path, ".", "img1 img2 img3 before after")
    assert len(open_pairs(tmp_path, singles=True)) == 5
    with pytest.raises(UserError, match="holds no pairs"):
        open_pairs(tmp_path)
    with pytest.raises(UserError, match=r"data\.path"):
        open_pairs("")


def test_two_folders_for_detect(tmp_path, caplog):
    touch(tmp_path, "mon/s/P.jpg", "tue/s/p.png", "mon/q.jpg", "tue/q.jpg", "truth/q.png", "truth/r.png", "valid/q.png")
    assert paths(tmp_path, pairs_in_folders(tmp_path / "mon", tmp_path / "tue", tmp_path / "truth")) == {
        "q": "mon/q.jpg tue/q.jpg truth/q.png valid/q.png",
        "s/P": "mon/s/P.jpg tue/s/p.png",
    }
    assert caplog.messages == [f"Passed over 1 file that is in no pair: {tmp_path}/truth/r.png"]
    assert paths(tmp_path, pairs_in_folders(tmp_path / "tue/q.jpg", tmp_path / "tue")) == {
        "s/p": "tue/q.jpg tue/s/p.png"
    }
    touch(tmp_path, "mask/q.png")
    assert pair_of_files(*(tmp_path / p for p in ("mon/q.jpg", "tue/q.jpg", "mask/q.png"))).scored == (
        tmp_path / "valid/q.png"
    )


def box(width):
    return np.pad(np.ones((4, width), np.uint8), ((2, 10), (3, 13 - width)))


def write_labels(path, widths):
    """A box of this width on each photo: a LabelMe file for one photo, else a COCO file."""
    size = {"height": 16, "width": 16}
    content = {
        "images": [{"id": name, "file_name": name, **size} for name in widths],
        "annotations": [{"image_id": name, "bbox": [3, 2, width, 4]} for name, width in widths.items()],
    }
    if len(widths) == 1:
        [(name, width)] = widths.items()
        shape = {"shape_type": "rectangle", "points": [[3, 2], [3 + width, 6]]}
        content = {"imagePath": name, "imageHeight": 16, "imageWidth": 16, "shapes": [shape]}
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(content))


def write_photos(root, stems):
    for name in (f"{time}/{stem}.png" for time in ("before", "after") for stem in stems):
        save(root / name, FIRST.before[:16, :16])
    return root


@pytest.mark.parametrize(
    "place", ["mask/{}.json", "before/{}.json", "labels/all.json", "coco.json", "annotations/x.json", "before/_a.json"]
)
def test_annotations_stand_for_masks(tmp_path, caplog, place):
    widths = {"a.png": 5, "b.png": 7}
    write_photos(tmp_path, "ab")
    for name in widths:
        write_labels(tmp_path / place.format(name[0]), {name: widths[name]} if "{" in place else widths)
    labels = (tmp_path / place).parent if "{" in place else tmp_path / place
    detected = [files.pair() for files in pairs_in_folders(tmp_path / "before", tmp_path / "after", labels)]
    for pairs in (open_pairs(tmp_path), detected):
        np.testing.assert_array_equal([pair.mask() for pair in pairs], [box(5), box(7)])
    assert not caplog.text


@pytest.mark.parametrize("place", ["annotations/instances_{}2017.json", "{}/result.json", "{}.json"])
def test_each_split_takes_its_own_coco_file(tmp_path, place):
    for split, width in (("train", 5), ("test", 7)):
        write_photos(tmp_path / split, "a")
        write_labels(tmp_path / place.format(split), {"a.png": width, "other.png": 1})
    (tmp_path / "settings.json").write_text("{ // no JSON")
    np.testing.assert_array_equal([pair.mask() for pair in open_pairs(tmp_path)], [box(5), box(7)])


def test_scored_pixels_and_flow(tmp_path):
    write_photos(tmp_path, "a")
    save(tmp_path / "mask/a.png", 255 * box(5))
    save(tmp_path / "scored/a.png", 255 * box(7))
    flow = np.arange(512, dtype=np.float16).reshape(16, 16, 2)
    np.savez(touch(tmp_path, "flow/a.npz") / "flow/a.npz", flow=flow)
    [pair] = open_pairs(tmp_path)
    np.testing.assert_array_equal(pair.mask(), np.where(box(7), box(5), IGNORE))
    np.testing.assert_array_equal(pair.flow(), flow)
    np.savez(tmp_path / "flow/a.npz", flow)
    with pytest.raises(UserError, match=r"a\.npz holds no flow"):
        pair.flow()
