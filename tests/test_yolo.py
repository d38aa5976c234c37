import json

import numpy as np
import pytest

from beam_tfrec import DatasetError
from beam_tfrec.formats.yolo import rows
from tests.helpers import by_filename, convert, picture, pixel_boxes, read_issues, write, xml

ROW = "1 0.25 0.5 0.25 0.5"
DOG = ("dog", 8, 12, 24, 36)
BASE = {"images/good.jpg": picture(9), "labels/good.txt": ROW, "classes.txt": "cat\ndog\n"}


def converted(tmp_path, files, input="", **options):
    manifest = convert("yolo", write(tmp_path / "in", files) / input, tmp_path / "out", **options)
    splits = {
        split: {name: pixel_boxes(x) for name, x in by_filename(tmp_path / "out", split).items()}
        for split in manifest["splits"]
    }
    return splits, [(x["code"], x["source"]) for x in read_issues(tmp_path / "out")]


@pytest.mark.parametrize(
    ("row", "boxes", "code"),
    [
        (f"\ufeff\r\n {ROW} \r\n", [DOG], None),
        (ROW.replace(" ", "\t"), [DOG], None),
        (ROW.replace(" ", ","), [DOG], None),
        (ROW.replace(".", ","), [DOG], None),
        ("1.0 2.5e-1 .5 0.25 0.5 0.93", [DOG], None),
        ("", [], None),
        (rf"{ROW}\n0{ROW[1:]}\n", [DOG, ("cat", *DOG[1:])], None),
        (f"{ROW}\n{ROW}0", [DOG], "box_repeated"),
        (f"{ROW}\n0{ROW[1:]}", [DOG, ("cat", *DOG[1:])], None),
        ("1 0.125 0.25 0.375 0.3 0.2 0.75", [DOG], "box_from_polygon"),
        ("2 0.25 0.5 0.25 0.5", None, "class_unknown"),
        ("1 16 24 16 24", None, "box_units"),
        (f"{ROW}\n1 0.25 0.5 0.25", None, "annotation_malformed"),
        ("dog 0.25 0.5 0.25 0.5", None, "annotation_malformed"),
    ],
)
def test_rows(tmp_path, row, boxes, code):
    splits, issues = converted(tmp_path, BASE | {"images/a.jpg": picture(), "labels/a.txt": row})
    assert splits["train"].get("a.jpg") == boxes
    assert issues == ([(code, "labels/a.txt")] if code else [])


@pytest.mark.parametrize(
    ("rows", "others"),
    [
        ("0 0.5 0.25", []),
        ("0 0.5 0.25 0.503 0.25", []),
        ("0 0.5 0.5 0.5 0.5", [("cat", 16, 12, 48, 36)]),
        (
            "0 0.5 0.25 0.503 0.25\n0 0.5 0.5 1 1",
            [("cat", 15.9, 6, 48.1, 18), ("cat", 0, 0, 64, 48)],
        ),
    ],
)
def test_a_speck_among_polygons_is_no_box(tmp_path, rows, others):
    files = {"images/a.jpg": picture(), "labels/a.txt": f"1 0.125 0.25 0.375 0.3 0.2 0.75\n{rows}"}
    splits, issues = converted(tmp_path, BASE | files)
    assert splits["train"]["a.jpg"] == [DOG, *others]
    assert (("box_empty", "labels/a.txt") in issues) == (not others)


def test_lists_may_name_folders_that_were_merged(tmp_path):
    files = {"obj/a.jpg": picture(1), "obj/b.jpg": picture(2), "obj/a.txt": ROW, "obj/b.txt": ROW}
    files |= {"train.txt": "/content/pets/train/a.jpg", "valid.txt": "/content/pets/valid/b.jpg"}
    found = converted(tmp_path, files | {"obj.names": "cat\ndog"})
    assert found == ({"train": {"a.jpg": [DOG]}, "val": {"b.jpg": [DOG]}}, [])


def test_darknets_own_settings_give_way(tmp_path):
    files = {"cfg/coco.data": "names = data/coco.names", "data/coco.names": "person\nbicycle"}
    files |= {"data/obj.data": "names = data/obj.names", "data/obj.names": "cat\ndog"}
    assert converted(tmp_path, BASE | files)[0] == {"train": {"good.jpg": [DOG]}}


def test_empty_lists_define_no_split(tmp_path):
    files = {"obj.data": "train = train.txt\nvalid = test.txt", "train.txt": "", "test.txt": ""}
    assert converted(tmp_path, BASE | files) == ({"train": {"good.jpg": [DOG]}}, [])


def test_a_projects_other_pictures_are_no_backgrounds(tmp_path):
    files = {f"data/{name}": content for name, content in BASE.items()}
    files |= {"data/empty/a.jpg": picture(1), "calm/images/b.jpg": picture(2)}
    files |= {"screenshots/c.jpg": picture(3), "requirements.txt": "ultralytics"}
    splits, issues = converted(tmp_path, files)
    assert sorted(splits["train"].values()) == [[], [], [DOG]]
    assert issues == [("annotation_missing", "screenshots/c.jpg")]


def test_an_unknown_class_names_the_list_that_was_used(tmp_path):
    files = {"obj.data": "names = obj.names", "obj.names": "dog"}
    with pytest.raises(DatasetError, match=r"class 1 is past the 1 names in obj\.names"):
        converted(tmp_path, BASE | files)


def test_the_images_define_the_dataset(tmp_path):
    files = {"images/empty.jpg": picture(1), "labels/alone.txt": ROW}
    files |= {"images/test.jpg": picture(2), "labels/test.txt": ROW}
    splits, issues = converted(tmp_path, BASE | files)
    assert splits == {"train": {"good.jpg": [DOG], "empty.jpg": [], "test.jpg": [DOG]}}
    assert issues == [("label_without_image", "labels/alone.txt")]


def test_no_label_for_any_image_is_an_error(tmp_path):
    with pytest.raises(DatasetError, match="No annotated sample"):
        converted(tmp_path, {"images/a.jpg": picture(), "labels/b.txt": ROW})


@pytest.mark.parametrize(
    "settings",
    [
        {"data.yaml": "names:\n  0: no\n  1: 1.10\ntrain: /old/day/images\nval: [night/images]"},
        {
            "data.yaml": "names: [no, 1.10]\ntrain: 5k.txt\nval: ./val.txt",
            "5k.txt": "./day/images/1.jpg",
            "val.txt": "night\\images\\1.jpg\r\n",
        },
        {
            "obj.data": "names = data/obj.names\ntrain=data/train.txt\nvalid = data/test.txt",
            "obj.names": "no\n1.10\n",
            "train.txt": "data/day/images/1.jpg",
            "test.txt": "night/images/1.jpg",
        },
    ],
)
def test_settings_give_names_and_splits(tmp_path, settings):
    files = {"day/labels/1.txt": ROW, "night/labels/1.txt": "0" + ROW[1:]}
    files |= {"day/images/1.jpg": picture(1), "night/images/1.jpg": picture(2)}
    splits, _ = converted(tmp_path, files | settings)
    assert splits == {
        "train": {"1.jpg": [("1.10", *DOG[1:])]},
        "val": {"1.jpg": [("no", *DOG[1:])]},
    }


def test_without_names_the_indexes_are_the_classes(tmp_path):
    source = write(tmp_path / "in", {"a.jpg": picture(), "a.txt": f"{ROW}\n1{ROW}"})
    classes = convert("yolo", source, tmp_path / "out")["classes"]
    assert classes == [{"id": 2, "name": "1"}, {"id": 12, "name": "11"}]


def test_keypoints_are_not_taken_for_a_polygon(tmp_path):
    files = {
        "labels/good.txt": ROW + " 0.9 0.9" * 2,
        "data.yaml": "names: [cat, dog]\nkpt_shape: [2, 2]",
    }
    assert converted(tmp_path, BASE | files) == ({"train": {"good.jpg": [DOG]}}, [])


NAMES = "names: [cat, dog]\n"
YAML = NAMES + "train: images/train\nval: images/val\n"
TRAIN_AND_VAL = {"train": {"a.jpg": [DOG]}, "val": {"b.jpg": [DOG]}}


def labelled(*paths):
    """Each image, and its label file where Ultralytics looks for it."""
    files = {f"{path}.jpg": picture(list(path.encode())) for path in paths}
    return files | {f"{path.replace('images/', 'labels/')}.txt": ROW for path in paths}


@pytest.mark.parametrize(
    "others",
    [
        {"runs/detect/train/results.png": picture(1), "runs/detect/test/x.jpg": picture(2)},
        {"masks/train/a.png": picture(1), "masks/test/c.png": picture(2)},
        {"annotations/train/a.txt": "8,12,16,24,1,1,0,0"},
        labelled("old/images/train/a", "old/images/test/c"),
    ],
    ids=["runs", "masks", "original annotations", "another dataset"],
)
def test_what_the_settings_leave_out_is_skipped(tmp_path, others):
    files = labelled("images/train/a", "images/val/b") | {"data.yaml": YAML}
    splits, issues = converted(tmp_path, files | others)
    assert splits == TRAIN_AND_VAL
    assert sorted(issues) == [("not_listed", name) for name in sorted(others)]


def test_a_prediction_is_not_a_label(tmp_path):
    files = labelled("images/train/a", "images/val/b") | {"images/val/c.jpg": picture()}
    files |= {"data.yaml": YAML, "runs/detect/val/labels/c.txt": f"{ROW} 0.02"}
    splits, issues = converted(tmp_path, files)
    assert splits["val"] == {"b.jpg": [DOG], "c.jpg": []}
    assert issues == [("not_listed", "runs/detect/val/labels/c.txt")]


@pytest.mark.parametrize("path", ["../sets/pets", "sets/pets", "/content/pets", r"D:\x\pets"])
@pytest.mark.parametrize("train", ["images/train", "train.txt"])
def test_path_chooses_among_datasets(tmp_path, path, train):
    files = {"cfg/pets.yaml": f"{NAMES}path: {path}\ntrain: {train}\nval: images/val"}
    files["cfg/pets.yaml"] += "\ntest: images/test"
    for name in ("cars", "pets"):
        files |= labelled(f"sets/{name}/images/train/a", f"sets/{name}/images/val/b")
        files[f"sets/{name}/train.txt"] = "./images/train/a.jpg"
    files |= labelled("sets/cars/images/test/c")
    assert converted(tmp_path, files)[0] == TRAIN_AND_VAL
    [encoded] = by_filename(tmp_path / "out")["a.jpg"]["image/encoded"]
    assert encoded == files["sets/pets/images/train/a.jpg"]


def test_a_path_outside_the_input_is_named_and_the_advice_works(tmp_path):
    files = labelled("pets/images/train/a", "pets/images/val/b")
    files["cfg/pets.yaml"] = YAML + "path: ../pets"
    with pytest.raises(DatasetError, match=r"`path: \.\./pets`.*--images and --annotations"):
        converted(tmp_path, files, "cfg/pets.yaml")
    pets = tmp_path / "in/pets"
    found = converted(tmp_path, files, "cfg/pets.yaml", images=pets, annotations=pets)
    assert found == (TRAIN_AND_VAL, [])


@pytest.mark.parametrize("stale", ["train.txt", "trainval.txt", "autosplit_test.txt"])
@pytest.mark.parametrize("train", ["images/train", "clean.txt"])
def test_a_list_that_the_settings_do_not_name_changes_no_split(tmp_path, stale, train):
    files = labelled("images/train/a", "images/val/b") | {"clean.txt": "images/train/a.jpg"}
    files |= {"val.txt": "images/val/b.jpg", stale: "images/train/a.jpg\nimages/val/b.jpg"}
    splits, issues = converted(
        tmp_path, files | {"data.yaml": f"{NAMES}train: {train}\nval: val.txt"}
    )
    assert splits == TRAIN_AND_VAL
    assert ("list_ignored", stale) in issues


def test_an_empty_list_is_not_replaced_by_a_stale_one(tmp_path):
    files = labelled("images/a", "images/b") | {"train.txt": "images/a.jpg", "clean.txt": ""}
    files |= {"val.txt": "images/b.jpg", "data.yaml": NAMES + "train: clean.txt\nval: val.txt"}
    assert converted(tmp_path, files)[0] == {"val": {"b.jpg": [DOG]}}


def test_an_image_that_its_splits_list_omits_is_skipped(tmp_path):
    files = labelled("images/train/a", "images/train/bad") | {"clean.txt": "images/train/a.jpg"}
    splits, issues = converted(tmp_path, files | {"data.yaml": NAMES + "train: clean.txt"})
    assert splits == {"train": {"a.jpg": [DOG]}}
    assert issues == [("not_listed", "labels/train/bad.txt")]


@pytest.mark.parametrize(
    ("train", "val"), [("day/images", "night/images"), ("images/train", "images/val")]
)
def test_an_absent_split_takes_no_other_splits_images(tmp_path, train, val):
    settings = f"{NAMES}train: {train}\nval: {val}\ntest: test-dev/images"
    files = labelled(f"{train}/a", f"{val}/b") | {"data.yaml": settings}
    assert converted(tmp_path, files) == (TRAIN_AND_VAL, [])


@pytest.mark.parametrize(
    "files",
    [
        labelled("train/images/a", "valid/images/b", "test/images/c")
        | {"data.yaml": NAMES + "train: ../train/images\nval: ../valid/images"},
        labelled("x/train/a", "x/val/b", "x/test/c")
        | {"data.yaml": NAMES + "path: /gone\ntrain: /old/train\nval: /old/valid"},
        labelled("obj/a", "obj/b", "obj/c")
        | {"data.yaml": NAMES + "train: data/train.txt\nval: data/val.txt"}
        | {"train.txt": "obj/a.jpg", "val.txt": "obj/b.jpg", "test.txt": "obj/c.jpg"},
    ],
)
def test_a_split_beside_those_of_the_settings_is_kept(tmp_path, files):
    assert converted(tmp_path, files) == (TRAIN_AND_VAL | {"test": {"c.jpg": [DOG]}}, [])


def test_exports_with_the_same_names_are_read_together(tmp_path):
    files = labelled("may/images/train/a", "june/images/val/b")
    files |= {"may/data.yaml": YAML, "june/data.yaml": YAML}
    assert converted(tmp_path, files) == (TRAIN_AND_VAL, [])


@pytest.mark.parametrize("folder", ["", "labels/", "images/"])
def test_each_label_file_uses_the_nearest_list_of_names(tmp_path, folder):
    files = labelled("train/images/a", "val/images/b")
    files |= {f"train/{folder}classes.txt": "cat\ndog", f"val/{folder}classes.txt": "dog\ncat"}
    splits, issues = converted(tmp_path, files)
    assert splits == {"train": {"a.jpg": [DOG]}, "val": {"b.jpg": [("cat", *DOG[1:])]}}
    assert [code for code, _ in issues] == ["class_ids_changed"]


@pytest.mark.parametrize(
    "keypoints",
    [
        "0.65 0.65 0.75 0.75",
        "0.62 0.68 0.69 0.61 0 0 0.78 0.77",
        "0.65 0.66 2 0 0 0",
        "0.65 0.66 2",
        "0 0 0 0 0 0",
    ],
)
def test_keypoints_without_their_settings_are_rejected(tmp_path, keypoints):
    files = {"images/a.jpg": picture(), "labels/a.txt": f"0 0.7 0.7 0.2 0.2 {keypoints}"}
    assert converted(tmp_path, BASE | files)[0] == {"train": {"good.jpg": [DOG]}}
    [issue] = read_issues(tmp_path / "out")
    assert "kpt_shape" in issue["message"]


def test_no_polygon_of_coco_is_taken_for_keypoints_wherever_it_starts(data):
    content = json.loads((data / "coco_tiny/annotations/instances_val2017.json").read_bytes())
    sizes = {image["id"]: (image["width"], image["height"]) for image in content["images"]}
    for item in (x for x in content["annotations"] if not x["iscrowd"]):
        points = np.concatenate(item["segmentation"]).reshape(-1, 2) / sizes[item["image_id"]]
        for start in range(len(points)):
            box = rows.box(["0", *map(str, np.roll(points, start, 0).ravel())], {}, 0)
            assert (box.xmin, box.ymin, box.xmax, box.ymax) == (*points.min(0), *points.max(0))


@pytest.mark.parametrize("keypoints", ["0.7 0.65", "0.65 0.65 0.75 0.62", "0.65 0.66 2"])
def test_rows_together_show_their_keypoints(tmp_path, keypoints):
    files = {f"{i}.jpg": picture(i) for i in range(3)} | {"classes.txt": "cat"}
    files |= {f"{i}.txt": f"0 0.75 0.75 0.25 0.25 {keypoints}" for i in range(3)}
    splits, issues = converted(tmp_path, files)
    assert list(splits["train"].values()) == [[("cat", 40, 30, 56, 42)]] * 3
    assert [code for code, _ in issues] == ["keypoints_assumed"]


def test_cocos_keypoints_are_told_from_its_rotated_boxes(data):
    path = data / "coco_tiny/annotations/person_keypoints_train2017.json"
    content = json.loads(path.read_bytes())
    sizes = {image["id"]: (image["width"], image["height"]) for image in content["images"]}
    poses, rotated = [], []
    for item in (x for x in content["annotations"] if x["num_keypoints"]):
        size, (corner, sides) = sizes[item["image_id"]], np.reshape(item["bbox"], (2, 2))
        centre, points = corner + sides / 2, np.reshape(item["keypoints"], (-1, 3))[:, :2]
        poses.append([0, *(np.vstack([centre, sides, points]) / size).ravel()])
        turn = np.exp(1j * item["id"])
        ends = turn * (
            sides[0] * np.array([-1, 1, 1, -1]) + sides[1] * np.array([-1j, -1j, 1j, 1j])
        )
        rotated.append([0, *((centre + np.c_[ends.real, ends.imag] / 2) / size).ravel()])
    starts = range(len(poses) - 16)
    assert {rows.keypoints_in(poses[i : i + 16]) for i in starts} == {34}
    assert {rows.keypoints_in(rotated[i : i + 16]) for i in starts} == {0}


@pytest.mark.parametrize(
    ("listed", "index"),
    [("a\nb\n\ndog\nc\n", 3), ("\na\r\r\ndog\r\r\nb", 1), ("# one\na\nb\n\n# two\ndog", 2)],
)
def test_a_blank_line_among_the_names_counts_as_in_darknet(tmp_path, listed, index):
    files = {"a.jpg": picture(), "a.txt": f"{index}{ROW[1:]}", "obj.names": listed}
    assert converted(tmp_path, files) == ({"train": {"a.jpg": [DOG]}}, [])


def test_darknets_lists_may_end_in_list(tmp_path):
    files = labelled("img/a", "img/b") | {"t.list": "data/img/a.jpg", "v.list": "data/img/b.jpg"}
    files["obj.data"] = "train = data/t.list\nvalid = data/v.list\nnames = data/names.list"
    assert converted(tmp_path, files | {"names.list": "cat\ndog"}) == (TRAIN_AND_VAL, [])


def test_an_image_that_was_labelled_in_xml_is_no_background(tmp_path):
    files = {"images/a.jpg": picture(), "labels/a.xml": xml(), "labels/good.xml": xml("good.jpg")}
    splits, issues = converted(tmp_path, BASE | files)
    assert splits == {"train": {"good.jpg": [DOG]}}
    assert issues == [("annotation_missing", "images/a.jpg")]


def test_a_list_whose_files_are_all_gone_is_named_as_the_cause(tmp_path):
    source = write(tmp_path / "in", {"train.txt": "gone/a.jpg\n", "classes.txt": "cat\n"})
    with pytest.raises(DatasetError, match=r"train\.txt: It lists gone/a\.jpg"):
        convert("yolo", source, tmp_path / "out")
