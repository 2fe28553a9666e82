"""LabelMe and COCO files as their tools export them."""

import base64
import json

import numpy as np
import pytest
from image_files import PHOTO, orientation
from support import save

from scdjax.errors import UserError
from scdjax.images.annotations import annotates, annotation_kind, is_annotation
from scdjax.images.masks import IGNORE, read_mask
from scdjax.images.writing import encode

BOX = np.zeros((30, 40), np.uint8)
BOX[5:15, 10:30] = 1
CORNERS = [[10, 5], [30, 5], [30, 15], [10, 15]]
RUNS = [305, *[10, 20] * 19, 10, 315]


def write(path, content, encoding="utf-8"):
    path.write_text(json.dumps(content, ensure_ascii=False), encoding)
    return path


def labelme(folder, *shapes):
    content = {"shapes": shapes, "imagePath": "..\\Straße.jpg", "imageHeight": 30, "imageWidth": 40}
    return write(folder / "labels.json", content, "utf-8-sig")


def coco(folder, names, annotations):
    images = [{"id": i, "file_name": name, "height": 30, "width": 40} for i, name in enumerate(names)]
    return write(folder / "coco.json", {"images": images, "annotations": annotations})


def box_on(image):
    return {"image_id": image, "bbox": [10, 5, 20, 10]}


@pytest.mark.parametrize(
    "shape",
    [
        {"points": CORNERS},
        {"shape_type": "rectangle", "points": [[30, 15], [10, 5]]},
        {"shape_type": "mask", "points": [[10, 5], [29, 14]], "mask": base64.b64encode(encode(BOX[5:, 10:])).decode()},
    ],
)
def test_labelme_shapes(tmp_path, shape):
    path = labelme(tmp_path, shape)
    np.testing.assert_array_equal(read_mask(path, "black"), BOX)
    assert is_annotation(path) and annotation_kind(path) == "labelme"
    assert annotates(path, tmp_path / "Straße.png") and not annotates(path, tmp_path / "other.png")


def test_labelme_circles_lines_points_and_reserved_labels(tmp_path):
    def area(kind, points):
        return read_mask(labelme(tmp_path, {"shape_type": kind, "points": points}), "white").sum()

    assert area("circle", [[20, 15], [26, 23]]) == pytest.approx(np.pi * 100, rel=0.02)
    assert area("point", [[0, 0]]) == pytest.approx(np.pi * 25 / 4, rel=0.1)
    assert 400 <= area("linestrip", [[-9, 15], [20, 15], [50, 15]]) <= 440
    assert area("polygon", [[-40, -30], [80, -30], [80, 60]]) == pytest.approx(600, abs=10)
    whole = {"points": [[0, 0], [40, 30]], "shape_type": "rectangle"}
    for label, value in (("__ignore__", IGNORE), ("_background_", 0)):
        labels = read_mask(labelme(tmp_path, whole, {"points": CORNERS, "label": label}), "white")
        np.testing.assert_array_equal(labels, np.where(BOX, value, 1))


@pytest.mark.parametrize(
    "annotation",
    [
        {"segmentation": [np.ravel(CORNERS).tolist()], "bbox": [0, 0, 1, 1]},
        {"segmentation": {"size": [30, 40], "counts": RUNS}, "iscrowd": 1},
        {"segmentation": {"size": [30, 40], "counts": "a9:d0" + "0" * 37 + "W9"}},
        {"segmentation": [], "bbox": [10, 5, 20, 10]},
        {"bbox": [15, 0, 10, 20], "attributes": {"rotation": 90}},
    ],
)
def test_coco_shapes(tmp_path, annotation):
    path = coco(tmp_path, ["any name.png"], [{"image_id": 0, **annotation}])
    assert annotation_kind(path) == "coco"
    np.testing.assert_array_equal(read_mask(path, "white", photo=save(tmp_path / "a.png", PHOTO[:30, :40])), BOX)


@pytest.mark.parametrize(
    "name",
    ["my 1.png", "C:\\set\\before\\MY 1.JPG", "images/3/0a1b2c3d-my_1.png", "/data/local-files/?d=before/my%201.png"],
)
def test_a_coco_entry_is_found_by_the_photos_name(tmp_path, name):
    photo, bare, unlisted = (save(tmp_path / f"before/my {i}.png", PHOTO[:30, :40]) for i in (1, 11, 2))
    path = coco(tmp_path, ["my 11.png", name], [box_on(1)])
    np.testing.assert_array_equal(read_mask(path, "white", photo=photo), BOX)
    np.testing.assert_array_equal(read_mask(path, "white", photo=bare), 0 * BOX)
    assert annotates(path, bare) and not annotates(path, unlisted)
    with pytest.raises(UserError, match=r"my 2\.png is not one"):
        read_mask(path, "white", photo=unlisted)


def test_folders_tell_coco_entries_of_one_name_apart(tmp_path):
    one, two, three = (save(tmp_path / f"{site}/before/p.png", PHOTO[:30, :40]) for site in "abc")
    path = coco(tmp_path, ["a/before/p.png", "b/before/p.png", "a/after/p.png"], [box_on(1), box_on(2)])
    assert read_mask(path, "white", photo=two).any() and not read_mask(path, "white", photo=one).any()
    after = save(tmp_path / "a/after/p.png", PHOTO[:30, :40])
    np.testing.assert_array_equal(read_mask(path, "white", photo=one, after=after), BOX)
    assert not annotates(coco(tmp_path, ["a/before/p.png", "b/before/p.png"], []), three)
    with pytest.raises(UserError, match="several images"):
        read_mask(coco(tmp_path, ["x/p.png", "y/p.png"], [box_on(0), box_on(1)]), "white", photo=one)


def test_shapes_lie_on_the_upright_photo_unless_their_size_says_otherwise(tmp_path):
    path = labelme(tmp_path, {"points": CORNERS})
    for tag, expected in ((3, BOX), (6, np.rot90(BOX, -1))):
        photo = save(tmp_path / "photo.jpg", PHOTO[:30, :40], exif=orientation(tag))
        np.testing.assert_array_equal(read_mask(path, "white", photo=photo), expected)


def test_bad_annotations_are_named(tmp_path):
    other = write(tmp_path / "other.json", [1, 2])
    assert annotation_kind(other) is None
    with pytest.raises(UserError, match="neither a LabelMe"):
        read_mask(other, "white")
    other.write_text("{")
    with pytest.raises(UserError, match=r"other\.json is no readable"):
        read_mask(other, "white")
    with pytest.raises(UserError, match="'points' is missing"):
        read_mask(labelme(tmp_path, {}), "white")
    with pytest.raises(UserError, match="run lengths"):
        read_mask(coco(tmp_path, ["a"], [{"image_id": 0, "segmentation": {"size": [30, 40], "counts": [9]}}]), "white")
