"""Public datasets convert with default flags to their known counts."""

import hashlib
from collections import Counter
from xml.etree import ElementTree

import numpy as np
import pytest
import tensorflow as tf

from tests.helpers import by_filename, convert, pixel_boxes, read_records

CELLS = "cells/VOCdevkit/VOC2007/Annotations"


def counts(manifest):
    return {k: (x["examples"], sum(x["classes"].values())) for k, x in manifest["splits"].items()}


def boxes_in_xml(path):
    boxes = []
    for element in ElementTree.parse(path).findall("object"):
        edges = [float(element.findtext(f"bndbox/{x}")) for x in ("xmin", "ymin", "xmax", "ymax")]
        if edges[0] != edges[2] and edges[1] != edges[3]:
            boxes.append((element.findtext("name"), *edges))
    return boxes


def assert_same_boxes(ours, theirs, within):
    remaining = list(theirs)
    for name, *edges in ours:
        near = [x for x in remaining if x[0] == name and np.allclose(x[1:], edges, 0, within)]
        assert near, f"{name} at {edges} is not among {remaining}"
        remaining.remove(near[0])
    assert not remaining


@pytest.mark.parametrize(
    ("folder", "annotations", "expected"),
    [
        ("bccd", "bccd/Annotations", {"train": (205, 2804), "val": (87, 1137), "test": (72, 945)}),
        ("raccoon", "raccoon/annotations", {"train": (200, 217)}),
        ("voc100/voc", "voc100/voc", {"train": (100, 273)}),
        ("voc100/voc_by_cvat", "voc100/voc_by_cvat/Annotations", {"train": (100, 273)}),
        ("voc_actions", "voc_actions/Annotations", {"train": (2, 3)}),
        ("cells", CELLS, {"train": (302, 547), "val": (27, 55), "test": (256, 423)}),
    ],
)
def test_voc(data, tmp_path, folder, annotations, expected):
    images = data / "voc100/images" if "voc100" in folder else None
    manifest = convert("voc", data / folder, tmp_path, images=images, direct_num_workers=None)
    assert counts(manifest) == expected
    ids = {entry["name"]: entry["id"] for entry in manifest["classes"]}
    for split, (examples, _) in expected.items():
        records = by_filename(tmp_path, split)
        assert len({record["image/source_id"][0] for record in records.values()}) == examples
        for name, record in records.items():
            [encoded], [width], [height] = (
                record[f"image/{x}"] for x in ("encoded", "width", "height")
            )
            assert tf.io.decode_jpeg(encoded, channels=3).shape == (height, width, 3)
            assert record["image/key/sha256"] == [hashlib.sha256(encoded).hexdigest().encode()]
            assert record.keys() == manifest["features"].keys()
            drawn = boxes_in_xml((data / annotations / name).with_suffix(".xml"))
            limits = (width, height) * 2
            clipped = [(label, *np.minimum(edges, limits)) for label, *edges in drawn]
            assert_same_boxes(pixel_boxes(record), clipped, 0.01)
            assert record["image/object/class/label"] == [ids[box[0]] for box in drawn]


@pytest.mark.parametrize(
    ("format", "source", "xmls", "within"),
    [
        ("coco", "voc100/coco_v1", "voc100/voc", 1.01),
        ("coco", "voc100/coco_v2", "voc100/voc", 1.01),
        ("yolo", "voc100/yolo", "voc100/voc", 1.01),
        ("csv_boxes", "voc100/openimages", "voc100/voc", 1.01),
        ("csv_boxes", "bccd/boxes.csv", "bccd/Annotations", 0.01),
    ],
)
def test_other_formats_agree_with_the_xml(data, tmp_path, format, source, xmls, within):
    images = data / "voc100/images" if "voc100" in source else None
    convert(format, data / source, tmp_path, images=images)
    records = by_filename(tmp_path)
    assert len(records) == len(list((data / xmls).iterdir()))
    for name, record in records.items():
        assert_same_boxes(
            pixel_boxes(record), boxes_in_xml((data / xmls / name).with_suffix(".xml")), within
        )
        assert int(record["image/source_id"][0]) <= 2**24


def test_raccoon_csv_matches_its_authors_records(data, tmp_path):
    labels, images = data / "raccoon/data/test_labels.csv", data / "raccoon/images"
    convert("csv_boxes", labels, tmp_path / "ours", images=images)
    (tmp_path / "test-theirs").symlink_to(data / "raccoon/data/test.record")
    ours, theirs = by_filename(tmp_path / "ours", "test"), by_filename(tmp_path, "test")
    assert len(theirs) == len(ours) == 40
    for name, record in theirs.items():
        for key in record.keys() - {"image/format", "image/source_id"}:
            assert ours[name][key] == record[key], key


@pytest.mark.parametrize(
    ("format", "folder", "expected"),
    [
        ("coco", "coco_tiny", {"train": (50, 470), "val": (50, 382)}),
        ("yolo", "pcb_yolo", {"val": (59, 576), "test": (42, 315)}),
        ("yolo", "pcb_yolo/data.yaml", {"val": (59, 576), "test": (42, 315)}),
        ("csv_boxes", "cats_vott", {"train": (100, 124)}),
        ("csv_boxes", "raccoon", {"train": (160, 173), "test": (40, 44)}),
    ],
)
def test_known_counts(data, tmp_path, format, folder, expected):
    assert counts(convert(format, data / folder, tmp_path)) == expected
    for split, (examples, objects) in expected.items():
        records = read_records(tmp_path, split)
        assert (len(records), sum(len(pixel_boxes(x)) for x in records)) == (examples, objects)


@pytest.mark.parametrize(
    ("format", "folder", "expected"),
    [
        ("cifar", "cifar10_dataset", {"train": (1, 1), "test": (4, 4)}),
        ("cifar", "cifar100_dataset", {"train": (3, 3), "test": (3, 3)}),
        ("classification", "imagenet_dataset", {"train": (3, 3)}),
        (
            "classification",
            "imagenet_subsets_dataset",
            dict.fromkeys(("train", "val", "test"), (3, 3)),
        ),
        ("classification", "kaggle_dataset/image_csv", {"train": (5, 5)}),
        ("classification", "kaggle_dataset/image_txt", {"train": (5, 5)}),
        ("coco", "coco_dataset/coco", {"train": (1, 1), "val": (1, 2)}),
        ("coco", "coco_dataset/coco_instances", {"train": (1, 1), "val": (1, 2)}),
        ("coco", "coco_dataset/coco_person_keypoints", {"train": (1, 1), "val": (1, 2)}),
        ("coco", "coco_dataset/coco_roboflow", {"train": (1, 1), "val": (1, 2)}),
        ("coco", "coco_dataset/coco_stuff", {"train": (1, 1), "val": (1, 1)}),
        ("coco", "coco_dataset/mmdet_coco", {"train": (1, 1), "val": (1, 2)}),
        ("coco", "kaggle_dataset/relaxed_coco", {"train": (2, 2)}),
        ("coco", "roboflow_dataset/coco", {"train": (2, 2), "val": (1, 2)}),
        ("csv_boxes", "kaggle_dataset/image_csv_det", {"train": (3, 6)}),
        ("csv_boxes", "kaggle_dataset/image_csv_det/ann3.csv", {"train": (3, 6)}),
        ("csv_boxes", "kaggle_dataset/image_txt_det", {"train": (3, 6)}),
        ("csv_boxes", "open_images_dataset/v6", {"train": (1, 1), "test": (1, 1)}),
        ("voc", "kaggle_dataset/relaxed_voc1", {"train": (1, 2)}),
        ("voc", "kaggle_dataset/relaxed_voc2", {"train": (1, 2)}),
        ("voc", "roboflow_dataset/voc", {"train": (2, 2), "val": (1, 2)}),
        ("voc", "voc_dataset/voc_dataset1", {"train": (1, 2)}),
        ("voc", "voc_dataset/voc_dataset3", {"train": (1, 1)}),
        ("yolo", "kaggle_dataset/relaxed_yolo", {"train": (2, 4)}),
        ("yolo", "roboflow_dataset/yolo", {"train": (2, 2), "val": (1, 2)}),
        ("yolo", "yolo_dataset/annotations", {"train": (1, 2)}),
        ("yolo", "yolo_dataset/labels", {"train": (1, 2), "val": (1, 2)}),
        ("yolo", "yolo_dataset/strict", {"train": (1, 2)}),
    ],
)
def test_the_layouts_of_other_tools(data, tmp_path, format, folder, expected):
    assert counts(convert(format, data / "layouts" / folder, tmp_path)) == expected


def test_mnist(data, tmp_path):
    convert("mnist", data / "mnist", tmp_path)
    labels = Counter(record["image/class/label"][0] for record in read_records(tmp_path, "test"))
    expected = [980, 1135, 1032, 1010, 982, 892, 958, 1028, 974, 1009]
    assert [labels[digit] for digit in range(10)] == expected
