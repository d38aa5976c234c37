"""Keypoints from COCO and YOLO, and masks from YOLO's polygons."""

import io
import json
from collections import Counter

import numpy as np
import pytest
from PIL import Image

import beam_tfrec
from beam_tfrec.features import KEYPOINTS, drawing
from beam_tfrec.features.feature import Record
from tests.answers import assert_replays
from tests.helpers import by_filename, convert, picture, read_issues, read_records, write

KEY = "image/object/keypoint/"
POINTS = [16, 12, 2, 0, 0, 0, 48, 24, 1]
NAMES = ["nose", "ear", "tail"]


def points_of(record):
    """Each labelled point as its name, its x and y in pixels, and its visibility."""
    [width], [height] = record["image/width"], record["image/height"]
    columns = (record[KEY + key] for key in ("text", "x", "y", "visibility"))
    return [
        (name.decode(), round(x * width, 2), round(y * height, 2), visibility)
        for name, x, y, visibility in zip(*columns, strict=True)
        if visibility
    ]


def masks_of(record):
    return [np.asarray(Image.open(io.BytesIO(x))) for x in record["image/object/mask"]]


def coco(*objects, categories=({"keypoints": NAMES},)):
    """An image for each object."""
    content = {
        "images": [
            {"id": n, "file_name": f"{n}.jpg", "width": 64, "height": 48}
            for n in range(len(objects))
        ],
        "annotations": [
            {"id": n, "image_id": n, "category_id": 1, "bbox": [8, 6, 48, 24]} | own
            for n, own in enumerate(objects)
        ],
        "categories": [{"id": n, "name": f"c{n}"} | x for n, x in enumerate(categories, 1)],
    }
    images = {f"{n}.jpg": picture(n) for n in range(len(objects))}
    return images | {"pets.json": json.dumps(content)}


def yolo(rows, settings=""):
    files = {"images/a.jpg": picture(), "labels/a.txt": rows}
    return files | {"data.yaml": f"names: [dog]\n{settings}"}


def converted(tmp_path, files, format=None, **options):
    convert(format, write(tmp_path / "in", files), tmp_path / "out", **options)
    return by_filename(tmp_path / "out")


def codes(output):
    return Counter(issue["code"] for issue in read_issues(output))


def test_every_object_has_every_keypoint_and_they_follow_a_resize(tmp_path):
    records = converted(tmp_path, coco({"keypoints": POINTS}, {}), resize="32x96")
    assert points_of(records["0.jpg"]) == [("nose", 8, 24, 2), ("tail", 24, 48, 1)]
    assert [records[x][KEY + "num"] for x in ("0.jpg", "1.jpg")] == [[2], [0]]
    assert records["1.jpg"][KEY + "x"] == [0, 0, 0]
    assert records["1.jpg"][KEY + "text"] == [name.encode() for name in NAMES]
    assert "Labelled keypoints" in (tmp_path / "out/report.html").read_text()


def test_the_finding_on_a_file_of_keypoints_says_how_to_convert_it(tmp_path):
    files = coco({"keypoints": POINTS})
    files["person_keypoints_train.json"] = files.pop("pets.json")
    files["instances_train.json"] = coco({})["pets.json"]
    assert KEY + "x" not in converted(tmp_path, files)["0.jpg"]
    [issue] = read_issues(tmp_path / "out")
    assert "keypoints, which are written if --annotations" in issue["message"]


def test_keypoints_stay_on_an_image_that_is_turned_upright(tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6
    files = coco({"keypoints": POINTS}) | {"0.jpg": picture(0, (48, 64), exif=exif)}
    assert points_of(converted(tmp_path, files)["0.jpg"])[0] == ("nose", 16, 12, 2)


def test_keypoints_as_tools_write_them(tmp_path):
    ways = [
        {"keypoints": [[16, 12, 2.0], [0, 0, 0], [48, 24, 2.0]]},
        {"keypoints": [16, 12, 0, 0, 48, 24]},
        {"keypoints": [16, 12, 0.9, 5, 5, 0.1, 48, 24, 0.6]},
        {"keypoints": [16, 12, 2, -1, -1, -1, 48, 24, 2]},
        {"keypoints": [16, 12, 2, 70, 5, 2, 48, 24, 2]},
        {"keypoints": [16, 12, 2, 0, 0, 1, 48, 24, 2]},
        {"keypoints": [16, 12, 2, 0, 0, 0, 48, 24, 2], "bbox": None},
    ]
    records = converted(tmp_path, coco(*ways))
    expected = [("nose", 16, 12, 2), ("tail", 48, 24, 2)]
    assert list(map(points_of, records.values())) == [expected] * len(ways)
    assert records["6.jpg"]["image/object/bbox/xmin"] == [0.25]
    found = codes(tmp_path / "out")
    assert (found["keypoint_confidence"], found["keypoint_outside"]) == (1, 2)


def test_keypoints_with_no_sensible_reading_reject_their_image(tmp_path):
    unsound = [
        [16, 12, 2, 5],
        [16, 12, 7, 0, 0, 0, 0, 0, 0],
        [0.25, 0.25, 2, 0, 0, 0, 0.5, 0.5, 2],
        [160, 120, 2, 0, 0, 0, 480, 240, 2],
        [16, "left", 2, 0, 0, 0, 0, 0, 0],
    ]
    files = coco(*({"keypoints": x} for x in (POINTS, *unsound)))
    assert list(converted(tmp_path, files, max_rejected=5)) == ["0.jpg"]
    found = codes(tmp_path / "out")
    assert (found["keypoint_invalid"], found["annotation_malformed"]) == (3, 2)


def test_keypoints_of_several_classes_and_inputs_unite_by_name(tmp_path):
    objects = {"keypoints": POINTS}, {"keypoints": [20, 10, 2, 30, 20, 2], "category_id": 2}
    first = coco(*objects, categories=[{"keypoints": NAMES}, {"keypoints": ["tail", "fin"]}])
    second = coco({"keypoints": [9, 9, 2]}, categories=[{}]) | {"0.jpg": picture(9)}
    inputs = [write(tmp_path / "a", first), write(tmp_path / "b", second)]
    manifest = convert("coco", inputs, tmp_path / "out")
    assert sorted(manifest["keypoints"]) == ["0", "ear", "fin", "nose", "tail"]
    records = read_records(tmp_path / "out")
    assert all([x.decode() for x in one[KEY + "text"]] == manifest["keypoints"] for one in records)
    assert sorted(map(points_of, records)) == [
        [("0", 9, 9, 2)],
        [("nose", 16, 12, 2), ("tail", 48, 24, 1)],
        [("tail", 20, 10, 2), ("fin", 30, 20, 2)],
    ]


@pytest.mark.parametrize(
    ("points", "settings", "names"),
    [
        ("0.25 0.25 2 0 0 0 0.75 0.5 2", "", "02"),
        ("0.25 0.25 2 0 0 0 0.75 0.5 2", "kpt_shape: [17, 3]", "02"),
        ("0.25 0.25 0 0 0.75 0.5", "kpt_shape: [3, 2]\nkpt_names: {0: [a, b, c]}", "ac"),
    ],
)
def test_yolo_pose(tmp_path, points, settings, names):
    source = write(tmp_path / "in", yolo(f"0 0.5 0.375 0.75 0.5 {points}", settings))
    assert_replays("yolo", source, tmp_path)
    [record] = read_records(tmp_path / "first")
    assert points_of(record) == [(names[0], 16, 12, 2), (names[1], 48, 24, 2)]
    assert not read_issues(tmp_path / "first")


def test_yolo_polygons_become_masks(tmp_path):
    rows = "0 0.25 0.25 0.75 0.25 0.75 0.5 0.5 0.5 0.5 0.75 0.25 0.75\n0 0.5 0.5 0.25 0.25"
    [record] = converted(tmp_path, yolo(rows), masks=True).values()
    expected = np.zeros((48, 64))
    expected[12:24, 16:48] = expected[24:36, 16:32] = 1
    corner, box = masks_of(record)
    assert (corner == expected).all()
    assert box.sum() == 16 * 12
    assert codes(tmp_path / "out") == {"mask_from_box": 1}


def test_load_moves_keypoints_with_the_image(tmp_path):
    converted(tmp_path, coco({"keypoints": [4, 12, 2, 0, 0, 0, 44, 24, 1]}))

    def loaded(**arguments):
        [sample] = beam_tfrec.load(tmp_path / "out", max_boxes=2, **arguments)
        assert sample["keypoints"].shape == (2, 3, 3)
        assert not sample["keypoints"][1].numpy().any()
        return sample

    def pixels(fit, side):
        points = loaded(image_size=side, fit=fit)["keypoints"][0].numpy()
        return (points * (side, side, 1)).round(3).tolist()

    assert pixels("stretch", 32) == [[2, 8, 2], [0, 0, 0], [22, 16, 1]]
    assert pixels("pad", 64) == [[4, 20, 2], [0, 0, 0], [44, 32, 1]]
    assert pixels("crop", 48) == [[0, 0, 0], [0, 0, 0], [36, 24, 1]]
    assert loaded(keys=[KEY + "text"])[KEY + "text"].numpy()[0, 2] == b"tail"


def record_of(xs, visibilities):
    edges = {f"image/object/bbox/{x}": ("float", [0, 0]) for x in ("xmin", "ymin", "xmax", "ymax")}
    points = {KEY + "x": ("float", xs), KEY + "y": ("float", xs)}
    return Record(edges | points | {KEY + "visibility": ("int64", visibilities)})


@pytest.mark.parametrize(
    ("xs", "visibilities", "problem"),
    [
        ([0.5, 0.5], [2], "differ in length"),
        ([0.5] * 3, [2] * 3, "among 2 objects"),
        ([0.5, 7], [2, 2], "not within"),
        ([0.5, 0.5], [2, 3], "visibility 3"),
    ],
)
def test_verify_names_unsound_keypoints(xs, visibilities, problem):
    assert problem in next(KEYPOINTS.problems(record_of(xs, visibilities), None))


def test_labelled_keypoints_are_drawn():
    shapes = drawing.shapes_of(record_of([0.25, 0.75], [2, 0]))
    drawn = np.asarray(drawing.tinted(Image.new("RGB", (400, 400)), shapes)).any(axis=2)
    assert drawn[100, 100]
    assert not drawn[110:].any()


@pytest.mark.parametrize(
    ("folder", "annotations", "expected"),
    [
        ("keypoints/coco_animals/fly", None, {"test": (2, 32, 64, 0)}),
        ("keypoints/coco_animals/zebra", None, {"test": (2, 9, 18, 0)}),
        ("keypoints/yolo_pose", None, {"train": (7, 17, 88, 4), "val": (14, 17, 81, 35)}),
        ("coco_tiny", "annotations/person_keypoints_train2017.json", {"train": (99, 17, 490, 83)}),
        ("coco_tiny", "annotations/person_keypoints_val2017.json", {"val": (127, 17, 398, 70)}),
    ],
)
def test_public_keypoints(data, tmp_path, folder, annotations, expected):
    chosen = {"annotations": data / folder / annotations} if annotations else {}
    manifest = convert(None, data / folder, tmp_path, image_check="header", **chosen)
    assert manifest["splits"].keys() == expected.keys()
    for split, counts in expected.items():
        records = read_records(tmp_path, split)
        seen = Counter(x for record in records for x in record[KEY + "visibility"])
        objects = sum(len(record[KEY + "num"]) for record in records)
        assert (objects, seen.total() / objects, seen[2], seen[1]) == counts


def test_public_polygons(data, tmp_path):
    convert(None, data / "keypoints/yolo_seg", tmp_path, masks=True)
    for split, count in (("train", 13), ("val", 17)):
        masks = [x for record in read_records(tmp_path, split) for x in masks_of(record)]
        assert sum(mask.any() for mask in masks) == count
