"""Classes from folders."""

import pytest

from beam_tfrec import DatasetError, UsageError
from tests.classification.helpers import (
    answered,
    codes,
    converted,
    filled,
    make,
    records,
    summary,
)
from tests.helpers import picture, read_issues, write

BOTH = "cat cat dog dog"


@pytest.mark.parametrize(
    ("names", "expected"),
    [
        (
            ["cat/1.jpg", "dog/1.jpg"],
            {("train", "cat/1.jpg"): "cat", ("train", "dog/1.jpg"): "dog"},
        ),
        (
            ["pets/cat/x/1.jpg", "pets/dog/1", "pets/dog/2.png"],
            {
                ("train", "cat/x/1.jpg"): "cat",
                ("train", "dog/1"): "dog",
                ("train", "dog/2.png"): "dog",
            },
        ),
        (
            ["bus/1.jpg", "train/1.jpg"],
            {("train", "bus/1.jpg"): "bus", ("train", "train/1.jpg"): "train"},
        ),
        (
            ["train/bus/1.jpg", "train/train/1.jpg", "valid/train/1.jpg", "test/9.jpg"],
            {
                ("train", "bus/1.jpg"): "bus",
                ("train", "train/1.jpg"): "train",
                ("val", "train/1.jpg"): "train",
            },
        ),
        (
            ["cat/train/1.jpg", "dog/test/1.jpg"],
            {("train", "cat/train/1.jpg"): "cat", ("test", "dog/test/1.jpg"): "dog"},
        ),
        (
            ["train/cat.12.jpg", "train/great_dane_7.jpg", "val/cat0002.jpg", "test/5.jpg"],
            {
                ("train", "cat.12.jpg"): "cat",
                ("train", "great_dane_7.jpg"): "great_dane",
                ("val", "cat0002.jpg"): "cat",
            },
        ),
    ],
)
def test_labels_from_folders_and_names(tmp_path, names, expected):
    assert {key: name for key, (name, _) in converted(tmp_path, names).items()} == expected


@pytest.mark.parametrize(
    ("train", "other", "split"),
    [
        ("train", "validate", "val"),
        ("train", "eval", "eval"),
        ("train", "dev", "dev"),
        ("Training Set", "Testing Set", "test"),
        ("seg_train/seg_train", "seg_test/seg_test", "test"),
        ("asl_train", "asl_test", "test"),
        ("trainset", "testset", "test"),
        ("train", "final_test", "test"),
        ("dataset", "test", "test"),
        ("pets/images/train", "pets/images/val", "val"),
    ],
)
def test_folders_of_splits(tmp_path, train, other, split):
    names = filled(*(f"{top}/{name}" for top in (train, other) for name in ("cat", "dog")))
    assert summary(converted(tmp_path, names, format=None)) == {"train": BOTH, split: BOTH}


@pytest.mark.parametrize(
    ("home", "others"),
    [
        ("dataset", ["Logo", "test_images", "screenshots/old", "screenshots/new"]),
        ("flowers", ["static", "plots", "img"]),
        ("notebooks/dataset", ["notebooks/figures"]),
        ("work/pets/train", ["app/icons"]),
        ("data", ["mine"]),
        ("seg_train/seg_train", ["seg_pred/seg_pred"]),
        ("train", ["test/unknown"]),
        ("train", ["test/test"]),
        ("train", ["test/mixed"]),
        ("data", ["data/test"]),
        ("static/dataset", ["static/uploads"]),
        ("asl_train/asl_train", ["asl_test/asl_test"]),
    ],
)
def test_other_folders_are_not_classes(tmp_path, home, others):
    names = filled(f"{home}/cat", f"{home}/dog") + filled(*others, count=1)
    assert summary(converted(tmp_path, names, format=None)) == {"train": BOTH}
    assert codes(tmp_path) == ["annotation_missing"] * len(others)


def test_a_test_folder_may_lie_among_the_classes(tmp_path):
    names = filled("cat", "dog", "test/cat", "test/dog")
    assert summary(converted(tmp_path, names, format=None)) == {"train": BOTH, "test": BOTH}


def test_a_few_screenshots_beside_the_classes_are_none(tmp_path):
    found = converted(tmp_path, [*filled("cat", "dog", count=4), "screenshots/app.png"])
    assert {name for name, _ in found.values()} == {"cat", "dog"}


@pytest.mark.parametrize(("home", "other"), [("flowers", "slides"), ("data", "data/images")])
def test_stray_pictures_are_too_few_for_a_class(tmp_path, home, other):
    names = [*filled(f"{home}/cat", f"{home}/dog", count=10), f"{other}/0.jpg"]
    assert {name for name, _ in converted(tmp_path, names).values()} == {"cat", "dog"}


@pytest.mark.parametrize(
    "folders",
    [
        ("train/cat", "train/dog", "test/Cat", "test/dogs"),
        ("train/cat_train", "train/dog_train", "test/cat_test", "test/dog_test"),
        ("cat_train", "dog_train", "cat_test", "dog_test"),
    ],
)
def test_splits_may_spell_a_class_differently(tmp_path, folders):
    names = [f"{x}/IMG_{n}.jpg" for n, x in enumerate(folders * 2)]
    assert summary(converted(tmp_path, names)) == {"train": BOTH, "test": BOTH}


def test_folders_of_pairs_are_asked_about(tmp_path):
    doubt, [reading] = answered(make(tmp_path, filled("train_A", "train_B", "test_A", "test_B")))
    assert ("pairs" in doubt, reading) == (True, {"train": "A A B B", "test": "A A B B"})


def test_train_may_have_one_class_of_its_own(tmp_path):
    names = filled("train/normal", "test/cat", "test/dog")
    assert summary(converted(tmp_path, names)) == {"train": "normal normal", "test": BOTH}


@pytest.mark.parametrize("classes", [("A", "a"), ("train_car", "train_station"), ("-1", "1")])
def test_like_names_in_one_split_stay_apart(tmp_path, classes):
    names = filled(*(f"{x}/{y}" for x in ("train", "test") for y in (*classes, "b", "c", "d")))
    assert {name for name, _ in converted(tmp_path, names).values()} == {*classes, "b", "c", "d"}


@pytest.mark.parametrize(
    ("loose", "test"),
    [
        (["cat_1", "dog (2)"], {"test": "cat dog"}),
        (["cat_test", "dog_test"], {"test": "cat dog"}),
        (["cat_food", "dog_bowl"], {}),
    ],
)
def test_names_label_a_split_without_class_folders(tmp_path, loose, test):
    names = [*filled("train/cat", "train/dog"), *(f"test/{x}.jpg" for x in loose)]
    assert summary(converted(tmp_path, names)) == {"train": BOTH} | test


def test_images_from_before_they_were_divided_are_left_out(tmp_path):
    files = {
        f"{home}/{name}/{n}.jpg": picture(3 * index + n)
        for index, name in enumerate(("cat", "dog"))
        for n in range(3)
        for home in ("raw", "split/train" if n else "split/val")
    }
    assert summary(converted(tmp_path, [], files)) == {"train": BOTH, "val": "cat dog"}
    assert codes(tmp_path) == ["file_ignored"] * 6


def test_other_images_of_the_same_names_and_sizes_are_no_copies(tmp_path):
    names = [f"{x}/{y}/0.bmp" for x in ("day", "night") for y in ("cat", "dog")]
    files = {name: picture(seed, (16, 16), "BMP") for seed, name in enumerate(names)}
    assert {"train": "day day night night"} in answered(make(tmp_path, [], files))[1]


@pytest.mark.parametrize(
    ("folders", "listed", "expected"),
    [
        (("cat", "dog"), "dog\ncat", {("dog", 0), ("cat", 1)}),
        (("cat", "dog"), "tench\ngoldfish", {("cat", 0), ("dog", 1)}),
        (("1", "2"), "dog\ncat", {("dog", 0), ("cat", 1)}),
        (("1", "2"), "none\ndog\ncat", {("dog", 1), ("cat", 2)}),
    ],
)
def test_the_datasets_own_list_of_classes(tmp_path, folders, listed, expected):
    names = [f"{x}/{y}.jpg" for x in folders for y in "ab"]
    assert set(converted(tmp_path, names, {"labels.txt": listed}).values()) == expected


def test_a_class_keeps_its_subfolders_but_not_its_masks(tmp_path):
    names = filled("cat/images", "cat/masks", "dog/batch_1", "dog/batch_2", count=2)
    assert summary(converted(tmp_path, names)) == {"train": f"{BOTH} dog dog"}
    assert codes(tmp_path) == ["file_ignored"] * 2


def test_odd_names_lose_no_image(tmp_path):
    names = [*filled("bare", "mask", ".22 LR"), "mask/photo.jpg_1088Wx1632H"]
    assert summary(converted(tmp_path, names)) == {
        "train": ".22 LR .22 LR bare bare mask mask mask"
    }


@pytest.mark.parametrize(
    ("folders", "readings"),
    [
        (
            [f"{x}/{y}" for x in ("bus", "car", "train") for y in ("day", "night")],
            [{"train": "bus bus car car train train"}, {"train": "day night"}],
        ),
        (
            ["data/bar", "data/pie", "photo", "text"],
            [{"train": "data data photo text"}, {"train": "bar pie"}],
        ),
        (["ill/a", "ill/b", "well"], [{"train": "ill ill well"}, {"train": "a b"}]),
        (["train", "test"], [{"train": "test train"}]),
        (["Eve", "Bob", "Dev"], [{"train": "Bob Dev Eve"}, {"train": "Bob Eve"}]),
        (
            ["all, raw/cat", "all, raw/dog", "train/cat", "val/dog", "val/cat", "train/dog"],
            [{"train": "cat dog"}, {"train": "cat dog", "val": "cat dog"}],
        ),
        (
            ["train/cat", "train/dog", "extra/cat", "extra/dog"],
            [{"train": "cat dog"}, {"train": "cat dog", "extra": "cat dog"}],
        ),
    ],
)
def test_several_levels_are_asked_about(tmp_path, folders, readings):
    _, offered = answered(make(tmp_path, filled(*folders, count=1)), None)
    assert [x for x in readings if x not in offered] == []


def test_split_of_names_a_folders_split(tmp_path):
    names = filled("learn/cat", "learn/dog", "check/cat", "check/dog")
    found = converted(tmp_path, names, split_of="learn=train,check=val")
    assert summary(found) == {"train": BOTH, "val": BOTH}


def test_the_given_classes_choose_the_level(tmp_path):
    names = filled("cat/day", "cat/night", "dog/day", "dog/night", count=1)
    classes = write(tmp_path, {"names.txt": "dog\ncat"}) / "names.txt"
    assert set(converted(tmp_path, names, classes=classes).values()) == {("dog", 0), ("cat", 1)}


@pytest.mark.parametrize(
    ("options", "error", "says"),
    [
        ({"class_folders": "pets/*"}, DatasetError, "matches no folder"),
        ({"split_of": "pets=val"}, DatasetError, "pets is not in"),
        ({"label_column": "kind"}, DatasetError, "no list"),
        ({"class_folders": "*", "label_pattern": "(.)"}, UsageError, "give one"),
    ],
)
def test_an_answer_that_does_not_fit_is_refused(tmp_path, options, error, says):
    with pytest.raises(error, match=says):
        converted(tmp_path, filled("cat", "dog"), **options)


def test_one_image_under_two_classes_is_written_as_given_and_noted(tmp_path):
    assert len(converted(tmp_path, ["cat/1.jpg"], {"dog/2.jpg": picture(0, (16, 16))})) == 2
    assert [issue["code"] for issue in read_issues(tmp_path / "out")] == [
        "duplicate_across_classes"
    ]


def test_numbered_folders_need_the_support_of_a_list_that_names_their_images(tmp_path):
    names = [f"{n % 2}/{n}.jpg" for n in range(8)]
    for values, is_asked in (([n + 0.5 for n in range(8)], True), ("ab" * 4, False)):
        rows = "\n".join(f"{name},{x}" for name, x in zip(names, values, strict=True))
        source = make(tmp_path, names, {"0.csv": f"file,about\n{rows}"})
        found = answered(source)[1][0] if is_asked else summary(records(source))
        assert found == {"train": "0 0 0 0 1 1 1 1"}


def test_folders_with_the_same_classes_are_offered_as_splits(tmp_path):
    names = [*filled("oppi/cat", "oppi/dog"), *filled("koe/cat", "koe/dog", count=1)]
    assert {"train": BOTH, "val": "cat dog"} in answered(make(tmp_path, names))[1]
