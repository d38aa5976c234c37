"""Classes from file names."""

import pytest

from beam_tfrec import DatasetError
from tests.classification.helpers import (
    answered,
    converted,
    make,
    summary,
)
from tests.helpers import read_issues


def test_integer_names_are_the_labels(tmp_path):
    found = converted(tmp_path, ["3_1234.jpg", "10_1.jpg"])
    assert found == {("train", "3_1234.jpg"): ("3", 3), ("train", "10_1.jpg"): ("10", 10)}


@pytest.mark.parametrize("id", ["_2024_{}", ".0a1b2c3d-4e5f-11eb-9f0{}"])
def test_a_longer_id_may_follow_the_class(tmp_path, id):
    names = [f"{name}{id.format(n)}.jpg" for name in ("cat", "dog") for n in (1, 2)]
    assert summary(converted(tmp_path, names, format=None)) == {"train": "cat cat dog dog"}


@pytest.mark.parametrize(
    ("names", "expected"),
    [
        (["User.1.1", "User.1.2", "user.2.1", "user.2.2"], {"train": "1 1 2 2"}),
        (["0_1", "0_1 copy", "1_1 copy 2", "1_2 - Copy (2)"], {"train": "0 0 1 1"}),
        (["train_a_1", "train_b_1", "test_a_1", "test_b_1"], {"train": "a b", "test": "a b"}),
        (
            ["val/val_a_1", "val/val_b_1", "train/train_a_1", "train/test_b_1"],
            {"train": "a b", "val": "a b"},
        ),
    ],
)
def test_other_conventions_of_names(tmp_path, names, expected):
    assert summary(converted(tmp_path, [f"{x}.jpg" for x in names], format=None)) == expected


def test_a_pattern_finds_the_label(tmp_path):
    found = converted(tmp_path, ["7-dog.jpg", "8-cat.jpg", "cover.jpg"], label_pattern=r"-(\w+)")
    assert found == {("train", "7-dog.jpg"): ("dog", 1), ("train", "8-cat.jpg"): ("cat", 0)}
    assert [issue["source"] for issue in read_issues(tmp_path / "out")] == ["cover.jpg"]


def test_test_images_that_fit_by_chance_are_unlabelled(tmp_path):
    names = [f"train/{name}.{index}.jpg" for name in ("cat", "whale") for index in range(3)]
    names += [f"test/{name}.jpg" for name in ("00029b3a", "a37e4182", "c7d19b22", "f0123456")]
    found = converted(tmp_path, names, format=None)
    assert summary(found) == {"train": "cat cat cat whale whale whale"}


@pytest.mark.parametrize(
    ("names", "reading"),
    [
        (["DSC_0001", "DSC_0002", "IMG_0001", "IMG_0002"], "DSC DSC IMG IMG"),
        (
            [f"{id}{copy}" for id in (1060, 1061) for copy in ("", "-1", "-2")],
            "1060 1060 1061 1061",
        ),
        (["train_car_1", "train_stop_1"], "train_car train_stop"),
        (["Shot_1_1", "Shot_2_1", "shot_1_2", "shot_2_2"], "Shot Shot shot shot"),
        (["123_456", "123_457", "208_495", "208_496"], "123 123 208 208"),
        (["n0044076_tench", "n0144076_hen", "n0244076_sea_lion"], "hen sea_lion tench"),
    ],
)
def test_names_that_follow_no_convention_are_asked_about(tmp_path, names, reading):
    assert {"train": reading} in answered(make(tmp_path, [f"{x}.jpg" for x in names]))[1]


def test_where_nothing_gives_classes_the_message_has_the_flags(tmp_path):
    with pytest.raises(DatasetError, match=r"--class_folders.*--label_pattern.*--annotations"):
        converted(tmp_path, ["IMG_0001.jpg", "IMG_0002.jpg"])


def test_names_without_an_extension_are_asked_about(tmp_path):
    names = [f"subject{n}.{mood}" for n in (1, 2, 3) for mood in ("glad", "sad")]
    _, readings = answered(make(tmp_path, names), None)
    assert {"train": "glad glad glad sad sad sad"} in readings


def test_a_list_of_values_casts_doubt_on_names(tmp_path):
    names = [f"{name}_{n}.jpg" for name in ("bob", "eve") for n in range(6)]
    points = "\n".join([",0,1", *(f"{x},{n}.5,{n}.25" for n, x in enumerate(names[::3]))])
    doubt, [reading] = answered(make(tmp_path, names, {"points.csv": points}), None)
    assert ("points.csv" in doubt, reading) == (True, {"train": " ".join(x[:3] for x in names)})
    bare = {"train.txt": "\n".join(names[1:]), "test.txt": names[0]}
    assert summary(converted(tmp_path / "bare", names, bare, format=None))["test"] == "bob"
