"""LabelMe's JSON and CVAT's XML."""

import base64
import io
import json

import numpy as np
import pytest
from PIL import Image

from beam_tfrec import DatasetError
from tests.answers import assert_replays, edited_layout, offered
from tests.helpers import (
    by_filename,
    convert,
    dataset_bytes,
    picture,
    pixel_boxes,
    read_issues,
    read_records,
    write,
)
from tests.test_keypoints import codes, converted, masks_of, points_of

META = """<meta><task><owner><username>secret</username><email>secret@example.com</email></owner>
<labels><label><name>dog</name></label><label><name>cat</name></label>
<label><name>tail</name><parent>dog</parent></label><label><name>nose</name><parent>dog</parent>
</label></labels></task></meta>"""
BOX = '<box label="dog" xtl="8" ytl="6" xbr="32" ybr="24"/>'


def shape(label, kind, *values, **more):
    return {
        "label": label,
        "shape_type": kind,
        "points": np.reshape(values, (-1, 2)).tolist(),
    } | more


DOG = shape("dog", "rectangle", 32, 24, 8, 6)


def labelme(*shapes, name="a", **more):
    content = {"shapes": shapes, "imagePath": f"{name}.jpg", "imageWidth": 64, "imageHeight": 48}
    return {f"{name}.json": json.dumps(content | more), f"{name}.jpg": picture(ord(name[-1]))}


def cvat(*images):
    listed = (
        f'<image id="{n}" name="{n}.jpg" width="64" height="48">\n{x}</image>'
        for n, x in enumerate(images)
    )
    content = f"<annotations><version>1.1</version>{META}{''.join(listed)}</annotations>"
    return {f"images/{n}.jpg": picture(n) for n in range(len(images))} | {
        "annotations.xml": content
    }


def as_base64(data):
    return base64.b64encode(data).decode()


def test_labelme_groups_are_objects_and_later_shapes_cover_earlier_ones(tmp_path):
    patch = io.BytesIO()
    Image.fromarray(np.eye(3, dtype=np.uint8) * 255).save(patch, "PNG")
    files = labelme(
        shape("dog", "rectangle", 0, 0, 9, 9, group_id=0),
        shape("dog", None, 20, 0, 29, 0, 29, 9, 20, 9, group_id=0),
        shape("cat", "rectangle", 5, 5, 14, 14, group_id=0),
        shape("_background_", "rectangle", 20, 0, 21, 1),
        shape("cat", "circle", 40, 30, 43, 34),
        shape("cat", "mask", 50.7, 40.2, 52.1, 42.9, mask=as_base64(patch.getvalue())),
    )
    [record] = converted(tmp_path, files, masks=True).values()
    assert pixel_boxes(record) == [
        ("dog", 0, 0, 29, 9),
        ("cat", 5, 5, 14, 14),
        ("cat", 35, 25, 45, 35),
        ("cat", 50, 40, 53, 43),
    ]
    dog, cat, _, diagonal = masks_of(record)
    assert (dog.sum(), cat.sum()) == (200 - 25 - 4, 100)
    assert np.argwhere(diagonal).tolist() == [[40, 50], [41, 51], [42, 52]]


def test_labelme_points_are_keypoints_of_their_objects(tmp_path):
    files = labelme(
        DOG,
        shape("cat", "rectangle", 40, 30, 60, 40, group_id=1),
        shape("nose", "point", 10, 10),
        shape("tail", "point", 20, 20, group_id=1),
        shape("stray", "point", 2, 2),
    )
    [record] = converted(tmp_path, files).values()
    assert points_of(record) == [("nose", 10, 10, 2), ("tail", 20, 20, 2)]
    assert record["image/object/keypoint/visibility"] == [2, 0, 0, 2]
    assert codes(tmp_path / "out") == {"shape_dropped": 1}


def test_a_point_just_outside_its_box_is_still_a_keypoint(tmp_path):
    [record] = converted(tmp_path, labelme(DOG, shape("nose", "point", 34, 10))).values()
    assert points_of(record) == [("nose", 34, 10, 2)]


def test_a_mask_is_not_taken_for_the_image_of_its_name(tmp_path):
    files = {"json/a.json": labelme(DOG, imagePath="a.png")["a.json"], "rgb/a.jpg": picture(1)}
    [record] = converted(tmp_path, files | {"mask/a.png": picture(2, format="PNG")}).values()
    assert record["image/encoded"] == [picture(1)]


def test_points_alone_are_the_keypoints_of_their_group(tmp_path):
    pose = [("nose", 10, 10), ("tail", 30, 20)]
    shapes = [shape(name, "point", x + n, y, group_id=n) for n in (0, 5) for name, x, y in pose]
    [record] = converted(tmp_path, labelme(*shapes)).values()
    assert pixel_boxes(record) == [("object", 9.5 + n, 9.5, 30.5 + n, 20.5) for n in (0, 5)]
    assert points_of(record) == [(name, x + n, y, 2) for n in (0, 5) for name, x, y in pose]


def test_a_set_of_points_is_numbered_in_its_order(tmp_path):
    points = f'<points label="dog" points="{";".join(f"{10 + n},9" for n in range(11))}"/>'
    for folder, shapes in (("alone", points), ("boxed", BOX + points)):
        [record] = converted(tmp_path / folder, cvat(shapes)).values()
        assert points_of(record) == [(f"dog_{n}", 10 + n, 9, 2) for n in range(11)]


def test_points_that_come_in_any_number_are_each_an_object(tmp_path):
    files = cvat('<points label="cat" points="4,4;9,9"/>', '<points label="cat" points="0,7"/>')
    records = converted(tmp_path, files)
    assert [x[0] for x in pixel_boxes(records["0.jpg"])] == ["cat", "cat"]
    assert points_of(records["1.jpg"]) == [("point", 0, 7, 2)]


def test_labelme_image_data_wins_and_needs_no_file(tmp_path):
    files = labelme(DOG, imageData=as_base64(picture(1)))
    path = "C:\\Users\\secret\\other.jpg"
    alone = labelme(DOG, name="b", imageData=as_base64(picture(2)), imagePath=path)
    records = converted(tmp_path, files | {"b.json": alone["b.json"]})
    images = {x: y["image/encoded"] for x, y in records.items()}
    assert images == {"a.jpg": [picture(1)], "b.jpg": [picture(2)]}
    assert not read_issues(tmp_path / "out")


def test_labelme_files_that_were_renamed_moved_or_damaged(tmp_path):
    files = labelme(DOG, imagePath="b.jpg") | labelme(name="b", imagePath="/home/secret/b.jpg")
    files |= labelme(DOG, name="c") | labelme(shape("", "point", 1, 1), name="d")
    files["renamed.json"] = files.pop("c.json")
    files |= {"notes.json": "{}", "e.json": "{", "e.jpg": picture(5)}
    records = converted(tmp_path, files, max_rejected=2)
    assert {x: len(pixel_boxes(y)) for x, y in records.items()} == {
        "a.jpg": 1,
        "b.jpg": 0,
        "c.jpg": 1,
    }
    expected = {"filename_ignored": 1, "image_borrowed": 1, "not_an_annotation": 1}
    assert codes(tmp_path / "out") == expected | {"annotation_malformed": 2}
    assert not any(b"secret" in x for x in dataset_bytes(tmp_path / "out").values())


def test_each_field_that_is_in_no_record_is_one_finding(tmp_path):
    outline = shape("dog", "polygon", 1, 1, 30, 1, 9, 30, description="old", flags={"x": False})
    files = {}
    for name in "abc":
        files |= labelme(outline, name=name, flags={"night": True})
    converted(tmp_path, files)
    messages = [issue["message"] for issue in read_issues(tmp_path / "out")]
    for message, word in zip(messages, ("--multi_label", "--masks", "description"), strict=True):
        assert word in message
    convert(None, tmp_path / "in", tmp_path / "all", masks=True, multi_label=True)
    assert read_records(tmp_path / "all")[0]["image/class/text"] == [b"night"]
    assert len(read_issues(tmp_path / "all")) == 1


def test_flags_are_one_label_or_several(tmp_path):
    files = labelme(flags={"cat": True, "dog": False}) | labelme(name="b", flags={"dog": True})
    files |= labelme(name="c", flags={"cat": False, "__ignore__": True})
    labels = {x: y["image/class/label"] for x, y in converted(tmp_path, files).items()}
    assert labels == {"a.jpg": [0], "b.jpg": [1]}
    source = write(tmp_path / "in", labelme(name="d", flags={"cat": True, "dog": True}))
    convert(None, source, tmp_path / "several")
    assert by_filename(tmp_path / "several")["d.jpg"]["image/class/label"] == [0, 1]
    layout = edited_layout(tmp_path / "out", lambda _: None)
    [answer] = offered(None, source, tmp_path / "pinned", layout=layout)
    convert(None, source, tmp_path / "pinned", layout=layout, **answer)
    assert read_records(tmp_path / "pinned") == read_records(tmp_path / "several")


def test_cvat_shapes(tmp_path):
    files = cvat(
        '<box label="dog" xtl="10" ytl="20" xbr="40" ybr="30" rotation="90"/>'
        '<ellipse label="cat" cx="30" cy="20" rx="10" ry="5"/>'
        '<mask label="cat" left="4" top="2" width="3" height="2" rle="1, 2, 2, 1"/>'
        '<polygon label="dog" points="0,0;4,0;4,4;0,4" group_id="1"/>'
        '<polygon label="dog" points="8,0;12,0;12,4;8,4" group_id="1">'
        '<attribute name="owner">secret</attribute></polygon>',
        "",
    )
    assert_replays("cvat", write(tmp_path / "in", files), tmp_path, masks=False)
    records = converted(tmp_path, files, masks=True)
    assert pixel_boxes(records["0.jpg"]) == [
        ("dog", 20, 10, 30, 40),
        ("cat", 20, 15, 40, 25),
        ("cat", 4, 2, 7, 4),
        ("dog", 0, 0, 12, 4),
    ]
    assert records["0.jpg"]["image/object/class/label"] == [1, 2, 2, 1]
    turned, ellipse, runs, parts = masks_of(records["0.jpg"])
    assert (turned.sum(), parts.sum()) == (300, 32)
    assert ellipse.sum() == pytest.approx(np.pi * 50, rel=0.05)
    assert np.argwhere(runs).tolist() == [[2, 5], [2, 6], [3, 6]]
    assert not pixel_boxes(records["1.jpg"])
    assert codes(tmp_path / "out") == {"box_rotated": 1, "field_ignored": 1, "box_tiny": 1}
    assert not any(b"secret" in x for x in dataset_bytes(tmp_path / "out").values())


@pytest.mark.parametrize("files", [cvat(BOX), labelme(DOG, imageData=as_base64(picture()))])
def test_classes_can_be_renamed(tmp_path, files):
    records = converted(tmp_path, files, rename_classes="dog=wolf")
    assert list(map(pixel_boxes, records.values())) == [[("wolf", 8, 6, 32, 24)]]


def test_cvat_skeletons(tmp_path):
    points = (
        '<points label="nose" points="10,10" occluded="1"/><points label="tail" points="30,20"/>'
    )
    outside = '<points label="ear" points="1,1" outside="1"/>'
    [record] = converted(
        tmp_path, cvat(f'<skeleton label="dog">{points}{outside}</skeleton>')
    ).values()
    assert points_of(record) == [("tail", 30, 20, 2), ("nose", 10, 10, 1)]
    assert pixel_boxes(record) == [("dog", 10, 10, 30, 20)]


def test_cvat_tags_are_labels(tmp_path):
    records = converted(tmp_path, cvat('<tag label="cat"/>', '<tag label="dog"/>'))
    assert {x: y["image/class/label"] for x, y in records.items()} == {"0.jpg": [1], "1.jpg": [0]}


def test_a_cvat_projects_subsets_are_splits(tmp_path):
    content = cvat(BOX, BOX)["annotations.xml"]
    content = content.replace('"0.jpg"', '"a.jpg" subset="Train"')
    content = content.replace('"1.jpg"', '"a.jpg" subset="Validation"')
    images = {"images/Train/a.jpg": picture(0), "images/Validation/a.jpg": picture(1)}
    converted(tmp_path, images | {"annotations.xml": content})
    for number, split in enumerate(("train", "val")):
        [record] = read_records(tmp_path / "out", split)
        assert record["image/encoded"] == [picture(number)]


def test_a_bad_cvat_shape_rejects_only_its_image(tmp_path):
    runs = '<mask label="cat" left="4" top="2" width="3" height="2" rle="1, 2"/>'
    files = cvat(BOX, BOX.replace('"8"', '"x"'), runs)
    assert list(converted(tmp_path, files, masks=True, max_rejected=2)) == ["0.jpg"]
    assert codes(tmp_path / "out") == {"annotation_malformed": 1, "mask_invalid": 1}


@pytest.mark.parametrize("format", [None, "cvat"])
def test_cvat_for_video_is_named(tmp_path, format):
    content = f'<annotations>{META}<track id="0" label="dog">{BOX}</track></annotations>'
    with pytest.raises(DatasetError, match=r"video.*not read"):
        converted(tmp_path, {"annotations.xml": content, "frame_0.jpg": picture()}, format)


def test_public_labelme_masks_equal_labelmes_own(data, tmp_path):
    manifest = convert(None, data / "labelme/examples/instance_segmentation", tmp_path, masks=True)
    counts = {"person": 6, "bus": 2, "bottle": 1, "chair": 1, "sofa": 1, "car": 1}
    assert {x: n for x, n in manifest["splits"]["train"]["classes"].items() if n} == counts
    assert {"id": 15, "name": "person"} in manifest["classes"]
    for name, record in by_filename(tmp_path).items():
        path = data / "voc_masks/labelme_export/SegmentationObject" / name.replace("jpg", "png")
        theirs = np.asarray(Image.open(path))
        for index, mask in zip(np.unique(theirs)[1:], masks_of(record), strict=True):
            assert (mask != (theirs == index)).sum() <= 0.01 * mask.sum()


@pytest.mark.parametrize(
    ("folder", "images", "labels"),
    [("primitives", 1, 7), ("classification", 2, 2), ("tutorial", 1, 4)],
)
def test_public_labelme(data, tmp_path, folder, images, labels):
    split = convert(None, data / "labelme/examples" / folder, tmp_path)["splits"]["train"]
    assert (split["examples"], sum(split["classes"].values())) == (images, labels)


def test_public_cvat(data, tmp_path):
    manifest = convert(None, data / "cvat/voc100", tmp_path, images=data / "voc100/images")
    split = manifest["splits"]["train"]
    assert (split["examples"], sum(split["classes"].values())) == (100, 273)
    assert (len(manifest["classes"]), split["classes"]["person"]) == (20, 91)
