"""A reading that leaves a telling part of its input unexplained is asked about."""

import json

import numpy as np
import pytest

from beam_tfrec import QuestionError, Records
from beam_tfrec.errors import DatasetError
from tests.answers import assert_replays, offered
from tests.helpers import convert, picture, write
from tests.test_segmentation import BINARY, MASK, decoded, encoded, pairs

BOX = "<bndbox><xmin>1</xmin><ymin>1</ymin><xmax>20</xmax><ymax>20</ymax></bndbox>"


def drawn(*labels):
    corners = ([[9 * n, 1], [9 * n + 8, 20]] for n in range(len(labels)))
    shapes = [
        {"label": label, "points": points, "shape_type": "rectangle"}
        for label, points in zip(labels, corners, strict=True)
    ]
    return json.dumps({"shapes": shapes, "imagePath": ""})


ANNOTATIONS = {
    "segmentation": ("masks/{}.png", encoded(BINARY * 255)),
    "voc": ("labels/{}.xml", f"<annotation><object><name>a</name>{BOX}</object></annotation>"),
    "yolo": ("labels/{}.txt", "0 0.5 0.5 0.3 0.3"),
    "labelme": ("images/{}.json", drawn("a")),
}


def annotated(format, *homes):
    """Two samples in each folder, numbered throughout."""
    name, content = ANNOTATIONS[format]
    numbered = list(enumerate(home for home in homes for _ in range(2)))
    images = {f"{home}/images/{n}.jpg": picture(n) for n, home in numbered}
    return images | {f"{home}/{name.format(n)}": content for n, home in numbered}


def sizes(source, output, **options):
    splits = convert(None, source, output, overwrite=True, **options)["splits"]
    return {split: len(list(Records(output, split))) for split in splits}


def answered(folder, files, match):
    source, output = write(folder / "in", files), folder / "out"
    return [sizes(source, output, **flags) for flags in offered(None, source, output, match)]


@pytest.mark.parametrize(
    ("format", "homes"),
    [
        ("segmentation", ("DUTS-TR", "DUTS-TE")),
        ("voc", ("trainset", "testset")),
        ("yolo", ("main", "extra_test")),
        ("labelme", ("polyps_train", "kvasir_test")),
    ],
)
def test_a_folder_named_like_a_split_is_not_merged_unasked(tmp_path, format, homes):
    found = answered(tmp_path, annotated(format, *homes), homes[1])
    assert found == [{"train": 2, "test": 2}, {"train": 4}]


@pytest.mark.parametrize(
    ("homes", "expected"),
    [
        (("my_test/part_A", "my_test/part_B"), {"train": 4}),
        (("latest_1", "contest_2"), {"train": 4}),
        (("train_aug", "val"), {"train": 2, "val": 2}),
    ],
)
@pytest.mark.parametrize("format", ["segmentation", "yolo"])
def test_other_folders_get_no_question(tmp_path, format, homes, expected):
    source = write(tmp_path / "in", annotated(format, *homes))
    assert sizes(source, tmp_path / "out") == expected


@pytest.mark.parametrize("format", ["segmentation", "voc", "labelme"])
def test_lists_in_an_unusual_place_are_read(tmp_path, format):
    files = annotated(format, "a1", "a2") | {"idx/train.txt": "0\n1\n2\n", "idx/test.txt": "3\n"}
    assert sizes(write(tmp_path / "in", files), tmp_path / "out") == {"train": 3, "test": 1}


@pytest.mark.parametrize(
    ("lists", "expected"),
    [
        ({"splits/train.txt": "0\n", "splits/val.txt": "1\n"}, {"train": 1, "val": 1}),
        ({"text/train.txt": "good film\n", "text/val.txt": "bad film\n"}, {"train": 2}),
    ],
)
def test_lists_that_need_no_question(tmp_path, lists, expected):
    source = write(tmp_path / "in", annotated("segmentation", "data") | lists)
    assert sizes(source, tmp_path / "out") == expected


def test_given_splits_replay_and_have_to_exist(tmp_path):
    source = write(tmp_path / "in", annotated("voc", "learn", "check"))
    assert_replays("voc", source, tmp_path, split_of="check=val")
    with pytest.raises(DatasetError, match="chek is not in"):
        convert(None, source, tmp_path / "out", split_of="chek=val")


def in_folders(other):
    names = [f"{home}/{home[0]}{n}" for home in ("indoor", "outdoor") for n in range(6)]
    images = {f"{name}.jpg": picture(n) for n, name in enumerate(names)}
    return images | {other.format(name): "1 2\n" for name in names}


@pytest.mark.parametrize("other", ["{}.pts", "truth/{}_ann.mat"])
def test_a_file_for_each_image_puts_class_folders_in_doubt(tmp_path, other):
    source = write(tmp_path / "in", in_folders(other))
    with pytest.raises(QuestionError, match="12 files such as"):
        convert(None, source, tmp_path / "out")
    assert len(convert("classification", source, tmp_path / "out")["classes"]) == 2


def test_masks_put_class_folders_in_doubt(tmp_path):
    source = write(tmp_path / "in", annotated("segmentation", *["DRIVE", "STARE"] * 3))
    with pytest.raises(QuestionError, match="Each image has a mask"):
        convert(None, source, tmp_path / "out")
    assert convert("segmentation", source, tmp_path / "out")["task"] == "segmentation"


@pytest.mark.parametrize("other", ["sounds/{}.wav", "{}.jpg:Zone.Identifier", "features.npy"])
def test_other_files_leave_class_folders_alone(tmp_path, other):
    assert sizes(write(tmp_path / "in", in_folders(other)), tmp_path / "out") == {"train": 12}


@pytest.mark.parametrize(
    ("labels", "is_asked", "classes"),
    [
        ([("cat1", "cat2", "dog-1"), ("cat1",)], True, ["cat", "dog"]),
        ([("type1", "type1", "type2"), ("type2",)], False, ["type1", "type2"]),
        ([("type1",), ("type2",)], False, ["type1", "type2"]),
    ],
)
def test_labels_that_number_objects(tmp_path, labels, is_asked, classes):
    files = {f"{n}.jpg": picture(n) for n in range(2)}
    files |= {f"{n}.json": drawn(*own) for n, own in enumerate(labels)}
    source, output = write(tmp_path / "in", files), tmp_path / "out"
    [flags] = offered(None, source, output, "number the objects") if is_asked else [{}]
    assert [x["name"] for x in convert(None, source, output, **flags)["classes"]] == classes


def test_folders_of_masks_for_each_class_are_no_classes(tmp_path):
    mask = encoded(BINARY * 255)
    files = pairs(mask, name="masks_crown/{}.png") | pairs(mask, name="masks_root/{}.png")
    source = write(tmp_path / "in", files)
    assert len(offered(None, source, tmp_path / "out", "several sets of masks")) == 2


def test_a_clear_shape_on_black_is_kept(tmp_path):
    rgba = np.array([(0, 0, 0, 255), (255, 255, 255, 0)], np.uint8)[BINARY]
    convert(None, write(tmp_path / "in", pairs(encoded(rgba))), tmp_path / "out")
    [record] = Records(tmp_path / "out", "train")
    assert (decoded(record[MASK]) == BINARY).all()


def test_records_are_read_where_the_annotations_beside_them_have_no_images(tmp_path):
    convert(None, write(tmp_path / "voc", annotated("voc", "a")), tmp_path / "made")
    [shard] = (tmp_path / "made").rglob("*.tfrecord*")
    rows = "filename,class,xmin,ymin,xmax,ymax\n0.jpg,a,1,1,20,20\n"
    source = write(tmp_path / "in", {"train.record": shard.read_bytes(), "train.csv": rows})
    assert sizes(source, tmp_path / "out") == {"train": 2}
