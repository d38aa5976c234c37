import json
import re

import numpy as np
import pytest

from beam_tfrec import DatasetError
from beam_tfrec.formats.yolo import row_shape, rows
from beam_tfrec.options import Options
from tests import datasets
from tests.answers import assert_replays, edited_layout, offered
from tests.helpers import by_filename, convert, picture, pixel_boxes, read_faults, write, xml

ROW = "1 0.25 0.5 0.25 0.5"
DOG = ("dog", 8, 12, 24, 36)
BASE = {"images/good.jpg": picture(9), "labels/good.txt": ROW, "classes.txt": "cat\ndog\n"}


def converted(tmp_path, files, input="", **options):
    manifest = convert("yolo", write(tmp_path / "in", files) / input, tmp_path / "out", **options)
    splits = {
        split: {name: pixel_boxes(x) for name, x in by_filename(tmp_path / "out", split).items()}
        for split in manifest["splits"]
    }
    return splits, [(x["code"], x["source"]) for x in read_faults(tmp_path / "out")]


@pytest.mark.parametrize(
    ("row", "boxes", "code"),
    [
        (f"\ufeff\r\n {ROW} \r\n", [DOG], None),
        (ROW.replace(" ", "\t"), [DOG], None),
        (ROW.replace(" ", ","), [DOG], None),
        (ROW.replace(".", ","), [DOG], None),
        ("1.0 2.5e-1 .5 0.25 0.5", [DOG], None),
        (f"dog{ROW[1:]}", [DOG], None),
        ("", [], None),
        (rf"{ROW}\n0{ROW[1:]}\n", [DOG, ("cat", *DOG[1:])], None),
        (f"{ROW}\n{ROW}0", [DOG], "box_repeated"),
        (f"{ROW}\n0{ROW[1:]}", [DOG, ("cat", *DOG[1:])], None),
        ("1 0.125 0.25 0.375 0.3 0.2 0.75", [DOG], "box_from_polygon"),
        ("2 0.25 0.5 0.25 0.5", None, "class_unknown"),
        ("1 16 24 16 24", None, "box_units"),
        (f"{ROW}\n1 0.25 0.5 0.25", None, "annotation_malformed"),
        ("fox 0.25 0.5 0.25 0.5", None, "class_unknown"),
        ("no rows here", None, "annotation_malformed"),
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
    assert converted(tmp_path, BASE | files)[0] == {"train": {"good.jpg": [DOG]}}


def test_a_projects_other_pictures_are_no_backgrounds(tmp_path):
    files = {f"data/{name}": content for name, content in BASE.items()}
    files |= {"data/empty/a.jpg": picture(1), "calm/images/b.jpg": picture(2)}
    files |= {"screenshots/c.jpg": picture(3), "requirements.txt": "ultralytics"}
    splits, issues = converted(tmp_path, files, unlabelled="background")
    assert sorted(splits["train"].values()) == [[], [], [DOG]]
    assert ("file_ignored", "screenshots/c.jpg") in issues


def test_an_unknown_class_names_the_list_that_was_used(tmp_path):
    files = {"obj.data": "names = obj.names", "obj.names": "dog"}
    with pytest.raises(DatasetError, match=r"class 1 is past the 1 names in obj\.names"):
        converted(tmp_path, BASE | files)


def test_the_images_define_the_dataset(tmp_path):
    files = {"images/empty.jpg": picture(1), "labels/alone.txt": ROW}
    files |= {"images/test.jpg": picture(2), "labels/test.txt": ROW}
    splits, issues = converted(tmp_path, BASE | files)
    assert splits == {"train": {"good.jpg": [DOG], "empty.jpg": [], "test.jpg": [DOG]}}
    assert sorted(issues) == [
        ("label_file_missing", "images/empty.jpg"),
        ("label_without_image", "labels/alone.txt"),
    ]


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
        "data.yaml": "kpt_shape: [2, 2]\ntrain: images",
    }
    found = converted(tmp_path, BASE | files)
    assert found == ({"train": {"good.jpg": [DOG]}}, [])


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
    assert sorted(issues) == [("file_ignored", name) for name in sorted(others)]


def test_a_prediction_is_not_a_label(tmp_path):
    files = labelled("images/train/a", "images/val/b") | {"images/val/c.jpg": picture()}
    files |= {"data.yaml": YAML, "runs/detect/val/labels/c.txt": f"{ROW} 0.02"}
    splits, issues = converted(tmp_path, files)
    assert splits["val"] == {"b.jpg": [DOG], "c.jpg": []}
    assert ("file_ignored", "runs/detect/val/labels/c.txt") in issues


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
    assert ("file_ignored", stale) in issues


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
    assert "class_ids_changed" in dict(issues)


@pytest.mark.parametrize("keypoints", ["0.65 0.66 2 0 0 0", "0.65 0.66 2", "0.65 0.66 1"])
def test_visibility_flags_show_keypoints(tmp_path, keypoints):
    splits, issues = converted(tmp_path, BASE | {"labels/good.txt": f"{ROW} {keypoints}"})
    assert (splits, issues) == ({"train": {"good.jpg": [DOG]}}, [])


def test_a_stray_row_of_keypoints_is_no_polygon(tmp_path):
    files = {"images/a.jpg": picture(), "labels/a.txt": f"{ROW}\n{ROW} 0.2 0.5 2 0 0 0"}
    assert converted(tmp_path, BASE | files)[0] == {"train": {"good.jpg": [DOG]}}
    assert "--row_shape=pose" in read_faults(tmp_path / "out")[0]["message"]


def answered(tmp_path, files, match=None):
    """The first image's boxes under each answer to the question."""
    answers = offered(None, write(tmp_path / "in", files), tmp_path / "out", match)
    found = (converted(tmp_path, {}, overwrite=True, **answer)[0] for answer in answers)
    return [splits["train"]["a.jpg"] for splits in found]


@pytest.mark.parametrize(
    ("row", "readings"),
    [
        ("0 .5 .5 .75 .75 .25 .75 .25 .25", [(8, 6, 56, 42), (16, 12, 48, 36)]),
        ("0 .125 .25 .5 .75", [(0, 0, 24, 30), (8, 12, 32, 36)]),
        ("0 20 20 24 30", [(20, 20, 24, 30), (8, 5, 32, 35)]),
    ],
    ids=["pose or polygon", "centre or corners", "pixels"],
)
def test_rows_that_fit_two_shapes_are_asked_about(tmp_path, row, readings):
    found = answered(tmp_path, {"images/a.jpg": picture(), "labels/a.txt": row}, "labels/a.txt")
    assert found == [[("0", *edges)] for edges in readings]


def test_rows_of_a_name_and_pixels_are_read_on_request(tmp_path):
    files = {"train/Traffic light/a.jpg": picture()}
    files["train/Traffic light/Label/a.txt"] = "Traffic light 10.0 20.0 50.0 40.0"
    found = answered(tmp_path, files, "a name and four pixel numbers")
    assert found == [[("Traffic light", 10, 20, 50, 40)]]
    assert not read_faults(tmp_path / "out")


def test_kittis_rows_are_named_for_what_they_are(tmp_path):
    row = "Car 0.00 0 -1.58 8.0 6.0 32.0 24.0 1.65 1.67 3.64 -0.65 1.71 46.70 -1.59"
    with pytest.raises(DatasetError, match=r"a\.txt is KITTI's"):
        converted(tmp_path, {"image_2/a.jpg": picture(), "label_2/a.txt": row})


def test_polygons_that_cross_are_two_boxes(tmp_path):
    content = "0 .2 .3 .3 .2 .8 .7 .7 .8\n0 .7 .2 .8 .3 .3 .8 .2 .7"
    splits, _ = converted(tmp_path, BASE | {"labels/good.txt": content})
    assert splits["train"]["good.jpg"] == [("cat", 12.8, 9.6, 51.2, 38.4)] * 2


def test_a_confidence_is_a_field_in_no_record(tmp_path):
    found = converted(tmp_path, BASE | {"labels/good.txt": f"{ROW} 0.93"})
    assert found == ({"train": {"good.jpg": [DOG]}}, [("field_ignored", "labels")])


def shapes_of(found):
    sampled = {"a.txt": [rows.Row(1, 0, list(values)) for values in found]}
    try:
        return {row_shape.detect(sampled, Options(), has_keypoints=False)[0]}
    except DatasetError as asked:
        return set(re.findall(r"--row_shape=(\w+)", str(asked)))


def test_cocos_keypoints_are_told_from_its_rotated_boxes(data):
    path = data / "coco_tiny/annotations/person_keypoints_train2017.json"
    content = json.loads(path.read_bytes())
    sizes = {image["id"]: (image["width"], image["height"]) for image in content["images"]}
    poses, rotated = [], []
    for item in (x for x in content["annotations"] if x["num_keypoints"]):
        size, (corner, sides) = sizes[item["image_id"]], np.reshape(item["bbox"], (2, 2))
        centre, points = corner + sides / 2, np.reshape(item["keypoints"], (-1, 3))[:, :2]
        poses.append((np.vstack([centre, sides, points]) / size).ravel())
        turn = np.exp(1j * item["id"])
        ends = turn * (
            sides[0] * np.array([-1, 1, 1, -1]) + sides[1] * np.array([-1j, -1j, 1j, 1j])
        )
        rotated.append(((centre + np.c_[ends.real, ends.imag] / 2) / size).ravel())
    assert all("pose" in shapes_of(poses[i : i + 8]) for i in range(len(poses) - 8))
    assert shapes_of(rotated) == {"polygon"}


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
    assert ("annotation_missing", "images/a.jpg") in issues


def test_a_folder_gives_a_split_that_no_list_does(tmp_path):
    files = labelled("train/a", "val/b") | {"train.txt": "train/a.jpg", "obj.names": "cat\ndog"}
    assert converted(tmp_path, files) == (TRAIN_AND_VAL, [])


@pytest.mark.parametrize("name", ["license-1", "License plate (3)", "readme", "classes", "train"])
def test_no_label_file_is_passed_over_for_its_name(tmp_path, name):
    files = labelled(f"images/{name}") | {"data.yaml": NAMES + "train: images"}
    assert converted(tmp_path, files) == ({"train": {f"{name}.jpg": [DOG]}}, [])


@pytest.mark.parametrize("strays", [0, 10])
def test_it_asks_if_most_images_have_no_label_file(tmp_path, strays):
    files = {f"images/{i}.jpg": picture(i) for i in range(9)}
    files |= {f"labels/old_{i}.txt": ROW for i in range(strays)}
    source = write(tmp_path / "in", BASE | files)
    keep, skip = offered("yolo", source, tmp_path / "out", "9 of 10 images")
    manifest = convert("yolo", source, tmp_path / "kept", **keep)
    assert manifest["splits"]["train"]["examples"] == 10
    assert manifest["findings"]["label_file_missing"]["count"] == 9
    assert converted(tmp_path, {}, **skip)[0] == {"train": {"good.jpg": [DOG]}}


def test_it_asks_if_most_of_one_split_has_no_label_file(tmp_path):
    files = labelled(*(f"images/train/{i}" for i in range(6)), "images/val/b")
    files |= {f"images/val/{i}.jpg": picture(i) for i in range(3)}
    assert offered("yolo", write(tmp_path / "in", files), tmp_path / "out", "3 of 4 images in val")


def test_a_split_with_no_labels_is_left_out_unasked(tmp_path):
    files = labelled("images/train/a", "images/val/b") | {"data.yaml": YAML + "test: images/test"}
    files |= {f"images/test/{i}.jpg": picture(i) for i in range(5)}
    assert converted(tmp_path, files)[0] == TRAIN_AND_VAL


@pytest.mark.parametrize("settings", ["", "train: train/images\n"])
def test_an_unknown_folder_beside_train_is_a_split(tmp_path, settings):
    files = labelled("train/images/a", "eval/images/b") | {"data.yaml": NAMES + settings}
    assert converted(tmp_path, files)[0] == {"train": {"a.jpg": [DOG]}, "eval": {"b.jpg": [DOG]}}


@pytest.mark.parametrize("content", ["A cat on a mat", "3", ""])
def test_stray_text_makes_no_yolo_dataset(tmp_path, content):
    files = datasets.classification(12) | {"cat/0000.txt": content, "log.txt": ROW, "a.yaml": "["}
    convert(None, write(tmp_path / "in", files), tmp_path / "out")
    assert "image/class/label" in by_filename(tmp_path / "out").popitem()[1]


def test_a_layout_replays(tmp_path):
    files = labelled("obj/a", "obj/b") | {"obj.names": "cat\ndog", "shots/x.png": picture()}
    files |= {
        "obj.data": "train = t.txt\nvalid = v.txt",
        "t.txt": "old/a.jpg",
        "v.txt": "old/b.jpg",
    }
    assert_replays("yolo", write(tmp_path / "in", files), tmp_path)


def test_an_edited_layout_is_followed_and_takes_new_files(tmp_path):
    converted(tmp_path, BASE | {"labels/good.txt": "1 0.25 0.25 0.5 0.5"})
    changes = {"row_shape": "corners", "unlabelled": "skip"}
    layout = edited_layout(tmp_path / "out", lambda x: x.update(changes))
    files = {"classes.txt": "hen\nfox", "images/a.jpg": picture(), "images/b.jpg": picture(1)}
    files["labels/a.txt"] = "0 0 0 0.5 0.5"
    splits, _ = converted(tmp_path, files, layout=layout, overwrite=True)
    assert splits["train"] == {
        "good.jpg": [("fox", 16, 12, 32, 24)],
        "a.jpg": [("hen", 0, 0, 32, 24)],
    }
