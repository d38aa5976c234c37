import json

import numpy as np
import pytest
import tensorflow as tf
from pycocotools import mask as coco_masks
from pycocotools.coco import COCO

from beam_tfrec import DatasetError
from tests import datasets
from tests.answers import assert_replays, edited_layout, offered
from tests.helpers import by_filename, convert, picture, pixel_boxes, read_issues, write

pytestmark = pytest.mark.filterwarnings("ignore:__array__ implementation")


def converted(tmp_path, change, encode=json.dumps, **options):
    content = datasets.coco_json(3)
    change(content)
    files = datasets.coco(3) | {"annotations/instances_default.json": encode(content)}
    manifest = convert("coco", write(tmp_path / "in", files), tmp_path / "out", **options)
    return manifest, by_filename(tmp_path / "out"), read_issues(tmp_path / "out")


def masks_of(record):
    return [tf.io.decode_png(png).numpy()[..., 0] for png in record["image/object/mask"]]


def test_masks_crowds_areas_and_ids_are_cocos_own(data, tmp_path):
    manifest = convert("coco", data / "coco_tiny", tmp_path, masks=True, direct_num_workers=None)
    assert manifest["classes"][-1] == {"id": 90, "name": "toothbrush"}
    crowds = 0
    for split in ("train", "val"):
        theirs = COCO(data / f"coco_tiny/annotations/instances_{split}2017.json")
        for record in by_filename(tmp_path, split).values():
            assert record["image/source_id"] == record["image/original_id"]
            objects = theirs.imgToAnns[int(record["image/source_id"][0])]
            assert record["image/object/class/label"] == [x["category_id"] for x in objects]
            assert record["image/object/area"] == pytest.approx([x["area"] for x in objects])
            for mask, annotation in zip(masks_of(record), objects, strict=True):
                assert np.array_equal(mask, theirs.annToMask(annotation))
            crowds += sum(record["image/object/is_crowd"])
    assert crowds == 10


@pytest.mark.parametrize("resize", [None, "16x64"])
def test_every_form_of_mask_follows_the_image(tmp_path, resize):
    expected = np.zeros((32, 32), np.uint8, order="F")
    expected[6:18, 8:24] = 1
    packed = coco_masks.encode(expected)["counts"].decode()
    runs = [8 * 32 + 6, *[12, 20] * 15, 12, 14 + 8 * 32]
    forms = [{"size": [32, 32], "counts": packed}, {"size": [32, 32], "counts": runs}, []]

    def change(content):
        for annotation, form in zip(content["annotations"], forms, strict=True):
            annotation["segmentation"] = form

    _, records, issues = converted(tmp_path, change, masks=True, resize=resize)
    expected = expected.repeat(2, 0)[:, ::2] if resize else expected
    assert all(np.array_equal(masks_of(record)[0], expected) for record in records.values())
    assert [issue["code"] for issue in issues] == ["mask_from_box"]


@pytest.mark.parametrize(
    ("fields", "code"),
    [
        ({"bbox": [8, 6, float("nan"), 12]}, "annotation_malformed"),
        ({"bbox": [8, 6, "wide", 12]}, "annotation_malformed"),
        ({"bbox": []}, "annotation_malformed"),
        ({"bbox": [0.2, 0.2, 0.5, 0.5]}, "box_units"),
        ({"category_id": 77}, "class_unknown"),
        ({"segmentation": [[0, 0, 1e12, 5, 5, 5]]}, "mask_invalid"),
        ({"segmentation": {"size": [32, 32], "counts": [5, 10**6]}}, "mask_invalid"),
        ({"segmentation": {"size": [32, 32], "counts": "0oooo0"}}, "mask_invalid"),
        ({"segmentation": {"size": [32, 32], "counts": "12"}}, "mask_invalid"),
        ({"segmentation": {"size": [9, 9], "counts": [81]}}, "mask_invalid"),
    ],
)
def test_one_bad_object_rejects_only_its_image(tmp_path, fields, code):
    _, records, issues = converted(
        tmp_path, lambda x: x["annotations"][1].update(fields), masks=True
    )
    assert sorted(records) == ["0000.jpg", "0002.jpg"]
    [issue] = [issue for issue in issues if issue["action"] == "rejected"]
    assert (issue["code"], issue["source"]) == (code, "annotations/instances_default.json")
    assert "0001.jpg" in issue["message"]


def test_category_zero_moves_every_id_up(tmp_path):
    def change(content):
        for item in (*content["categories"], *content["annotations"]):
            item["id" if "name" in item else "category_id"] -= 1

    manifest, records, [issue] = converted(tmp_path, change)
    assert manifest["classes"] == [{"id": 1, "name": "cat"}, {"id": 2, "name": "dog"}]
    assert records["0000.jpg"]["image/object/class/label"] == [1]
    assert issue["code"] == "class_ids_changed"


def test_values_as_text_and_utf16_are_read(tmp_path):
    def change(content):
        content["images"][0] |= {"id": "first", "file_name": "D:\\x\\0000.jpg", "width": "32"}
        content["annotations"][0] |= {
            "image_id": "first",
            "category_id": "1",
            "bbox": ["8", 6, 16, 12],
        }

    _, records, issues = converted(tmp_path, change, lambda x: json.dumps(x).encode("utf-16"))
    assert pixel_boxes(records["0000.jpg"]) == [("cat", *datasets.BOX)]
    assert records["0000.jpg"]["image/original_id"] == [b"first"]
    assert all(record["image/source_id"][0].isdigit() for record in records.values())
    assert not issues


def test_two_splits_may_draw_on_one_folder(tmp_path):
    files = {f"train2017/{i:04d}.jpg": picture(i, datasets.SIZE) for i in range(3)}
    for split, members in (("train", slice(2)), ("val", slice(2, 3))):
        content = datasets.coco_json(3)
        content |= {key: content[key][members] for key in ("images", "annotations")}
        files[f"annotations/instances_{split}2017.json"] = json.dumps(content)
    manifest = convert("coco", write(tmp_path / "in", files), tmp_path / "out")
    assert list(by_filename(tmp_path / "out", "val")) == ["0002.jpg"]
    assert all(found["action"] == "noted" for found in manifest["findings"].values())


@pytest.mark.parametrize(
    ("content", "says"),
    [
        ('{"images": [], "annotations": [{"caption": "a dog"}]}', "holds captions"),
        ('{"images": [\n{"id": 1,}]}', "Line 2"),
        ("<html>", "Line 1"),
        ('{"images": [{"id":' + "[" * 100_000, "Line 1"),
    ],
    ids=["captions", "malformed", "page", "nested"],
)
def test_a_file_that_is_no_use_is_named(tmp_path, content, says):
    source = write(tmp_path / "in", {"given.json": content, "a.jpg": picture()})
    with pytest.raises(DatasetError, match=f"given.json.*{says}"):
        convert("coco", source / "given.json", tmp_path / "out")


@pytest.mark.parametrize(
    ("rotation", "box"),
    [
        (90.0, (10, 4, 22, 20)),
        (330, (6.07, 2.8, 25.93, 21.2)),
        (0.0, datasets.BOX),
        (180, datasets.BOX),
        ("left", datasets.BOX),
    ],
)
def test_a_rotated_box_becomes_the_box_around_it(tmp_path, rotation, box):
    _, records, issues = converted(
        tmp_path, lambda x: x["annotations"][0].update(attributes={"rotation": rotation})
    )
    assert pixel_boxes(records["0000.jpg"]) == [("cat", *box)]
    assert [issue["code"] for issue in issues] == ["box_rotated"] * (box != datasets.BOX)


@pytest.mark.parametrize("used", [True, False])
def test_categories_in_use_with_one_name_are_reported(tmp_path, used):
    def change(content):
        content["categories"].append({"id": 9, "name": "cat"})
        content["annotations"][0]["category_id"] = 9 if used else 1

    _, records, issues = converted(tmp_path, change)
    assert records["0000.jpg"]["image/object/class/label"] == [1]
    assert [issue["code"] for issue in issues] == ["class_merged"] * used


@pytest.mark.parametrize("bbox", [None, []])
def test_polygons_stand_in_for_a_missing_bbox(tmp_path, bbox):
    def change(content):
        for item in content["annotations"]:
            item.update(bbox=bbox, segmentation=[[8, 6, 12, 6, 12, 9], [20, 9, 24, 9, 24, 18]])

    _, records, issues = converted(tmp_path, change)
    assert pixel_boxes(records["0000.jpg"]) == [("cat", *datasets.BOX)]
    assert [issue["code"] for issue in issues] == ["box_from_polygon"] * 3 + ["field_ignored"]


@pytest.mark.parametrize(
    ("name", "other"),
    [("labels_pets.json", "notes.json"), ("person_keypoints_train.json", "captions_train.json")],
)
def test_the_file_with_boxes_is_found_beside_others(tmp_path, name, other):
    files = datasets.coco(3)
    files[name] = files.pop("annotations/instances_default.json")
    files[other] = '{"images": [], "annotations": [{"caption": ""}]}' if "_" in other else "{}"
    convert("coco", write(tmp_path / "in", files), tmp_path / "out")
    assert len(by_filename(tmp_path / "out")) == 3


def test_a_bbox_may_be_an_object(tmp_path):
    bbox = {"x": 8, "y": 6, "width": 16, "height": 12, "cx": 16, "cy": 12}
    _, records, issues = converted(tmp_path, lambda x: x["annotations"][0].update(bbox=bbox))
    assert (pixel_boxes(records["0000.jpg"]), issues) == ([("cat", *datasets.BOX)], [])


def test_a_flat_segmentation_is_one_polygon(tmp_path):
    def change(content):
        content["annotations"][0]["segmentation"] = [8, 6, 24, 6, 24, 18]
        content["annotations"][1]["segmentation"] = [[8, 6, 24, 6, 24, 18]]

    _, records, _ = converted(tmp_path, change, masks=True)
    [flat], [nested] = masks_of(records["0000.jpg"]), masks_of(records["0001.jpg"])
    assert 0 < flat.sum() < 16 * 12
    assert np.array_equal(flat, nested)


def in_fractions(content):
    for item in content["annotations"]:
        item.update(bbox=[0.25, 0.1875, 0.5, 0.375], area=0.1875)
        item["segmentation"] = [[0.25, 0.1875, 0.75, 0.1875, 0.75, 0.5625, 0.25, 0.5625]]
    return content


def test_boxes_in_fractions_are_asked_about(tmp_path):
    content = json.dumps(in_fractions(datasets.coco_json(3)))
    write(tmp_path / "in", datasets.coco(3) | {"annotations/instances_default.json": content})
    [answer] = offered("coco", tmp_path / "in", tmp_path / "out", "instances_default.json")
    _, records, issues = converted(tmp_path, in_fractions, masks=True, **answer)
    record = records["0000.jpg"]
    assert (pixel_boxes(record), issues) == ([("cat", *datasets.BOX)], [])
    assert record["image/object/area"] == [masks_of(record)[0].sum()] == [16 * 12]
    assert_replays("coco", tmp_path / "in", tmp_path, **answer)


def test_a_huge_area_gives_way_to_that_of_the_box(tmp_path):
    _, records, _ = converted(tmp_path, lambda x: x["annotations"][0].update(area=1e300))
    assert records["0000.jpg"]["image/object/area"] == [16 * 12]


@pytest.mark.parametrize("format", ["coco", None])
def test_absent_images_are_named_as_the_cause(tmp_path, format):
    source = write(tmp_path / "in", {"annotations.json": json.dumps(datasets.coco_json(2))})
    with pytest.raises(DatasetError, match="No image is there") as refusal:
        convert(format, source, tmp_path / "out")
    assert "pipelines" not in str(refusal.value)


def test_each_field_and_file_in_no_record_has_one_finding(tmp_path):
    def change(content):
        for item in content["annotations"]:
            item.update(keypoints=[9, 9, 2], num_keypoints=1, track_id=4, segmentation=[])

    captions = '{"images": [], "annotations": [{"image_id": 0, "caption": "A cat"}]}'
    write(tmp_path / "in", {"annotations/text.json": captions})
    issues = converted(tmp_path, change)[2]
    assert [x["code"] for x in issues] == ["field_ignored", "file_ignored"]
    for issue, word in zip(issues, ("track_id", "captions"), strict=True):
        assert word in issue["message"]


def in_two_files(first, second):
    files = {f"images/{i:04d}.jpg": picture(i, datasets.SIZE) for i in range(3)}
    for name, members in ((first, slice(2)), (second, slice(2, 3))):
        content = datasets.coco_json(3)
        content |= {key: content[key][members] for key in ("images", "annotations")}
        files[name] = json.dumps(content)
    return files


@pytest.mark.parametrize(
    ("first", "second", "split"),
    [
        ("instances_train.json", "val.json", "val"),
        ("pets_train.json", "pets_eval.json", "eval"),
        ("train/coco.json", "dev/coco.json", "dev"),
    ],
)
def test_no_split_is_lost_for_its_name(tmp_path, first, second, split):
    convert(None, write(tmp_path / "in", in_two_files(first, second)), tmp_path / "out")
    assert list(by_filename(tmp_path / "out", split)) == ["0002.jpg"]


@pytest.mark.parametrize("content", ["", "<html>", '{"images": [{"id"'])
def test_a_damaged_split_fails_the_run(tmp_path, content):
    files = in_two_files("train.json", "val.json") | {"val.json": content}
    with pytest.raises(DatasetError, match=r"val\.json"):
        convert(None, write(tmp_path / "in", files), tmp_path / "out")


def test_a_large_file_is_recognised_with_its_lists_in_any_order(tmp_path):
    content = datasets.coco_json(3)
    content = {"info": "x" * 200_000} | dict(sorted(content.items()))
    files = datasets.coco(3) | {"annotations/instances_default.json": json.dumps(content)}
    assert_replays("coco", write(tmp_path / "in", files), tmp_path)


def test_stray_json_makes_no_coco_dataset(tmp_path):
    files = datasets.classification(4) | {"train.json": '{"images": 4, "annotations": []}'}
    convert(None, write(tmp_path / "in", files), tmp_path / "out")
    assert "image/class/label" in by_filename(tmp_path / "out").popitem()[1]


def test_an_edited_layout_gives_other_splits(tmp_path):
    source = write(tmp_path / "in", in_two_files("a.json", "b.json"))
    convert("coco", source, tmp_path / "first")
    splits = {"train": ["a.json"], "test": ["b.json"]}
    layout = edited_layout(tmp_path / "first", lambda x: x.update(splits=splits))
    convert("coco", source, tmp_path / "out", layout=layout)
    assert list(by_filename(tmp_path / "out", "test")) == ["0002.jpg"]
