"""Class names and ids."""

import pytest

from beam_tfrec import DatasetError
from tests.helpers import by_filename, convert, picture, read_issues, voc_files, write, xml

ODD_NAMES = ["1.1", "1.10", "Dog", "dog", 'a "b" \\ it\'s', "} item {", "猫"]


def ids(manifest):
    return {entry["name"]: entry["id"] for entry in manifest["classes"]}


@pytest.mark.parametrize(
    ("name", "content", "expected"),
    [
        ("names.txt", "\ufeffdog\r\n\r\n cat \r\n", {"dog": 1, "cat": 2}),
        ("names.txt", "__background__\ndog\ncat", {"dog": 1, "cat": 2}),
        (
            "labelmap.txt",
            "# label:rgb\nbackground:0,0,0::\ndog:1,2,3::\ncat:::",
            {"dog": 1, "cat": 2},
        ),
        ("data.yaml", "names: {0: dog, 1: cat}", {"dog": 1, "cat": 2}),
        (
            "m.pbtxt",
            "item { id: 7 name: 'dog' }\n# x\nitem: {name: \"cat\", id: 3,}",
            {"cat": 3, "dog": 7},
        ),
        (
            "m.pbtxt",
            "item {name: 'background' id: 0} item {name: '/m/0' id: 1 display_name: 'dog'}"
            "item {name: 'cat' id: 2 keypoints {id: 9 label: 'ear'}}",
            {"dog": 1, "cat": 2},
        ),
    ],
)
def test_class_files(tmp_path, name, content, expected):
    write(tmp_path, {name: content})
    source = write(tmp_path / "in", voc_files(2))
    assert ids(convert("voc", source, tmp_path / "out", classes=tmp_path / name)) == expected
    assert by_filename(tmp_path / "out")["0001.jpg"]["image/object/class/label"] == [
        expected["dog"]
    ]


@pytest.mark.parametrize(
    ("name", "content", "says"),
    [
        ("a.txt", "dog\ncat\ndog", "'dog' 2 times"),
        ("a.txt", "\n", "no class"),
        ("a.txt", "dog\ncafé".encode("latin1"), "Line 2 is not UTF-8"),
        ("a.pbtxt", "item { id: 1 name: 'dog' } item { id: 1 name: 'cat' }", "id 1 2 times"),
        ("a.pbtxt", "item { id: 1 name: 'dog' ", "never closed"),
        ("a.pbtxt", "item { id: 99999999999 name: 'dog' }", "ids go from"),
        ("a.json", "{}", "expected a list"),
    ],
)
def test_a_bad_class_file_is_named(tmp_path, name, content, says):
    write(tmp_path, {name: content})
    with pytest.raises(DatasetError, match=f"{name}.*{says}"):
        convert(
            "voc", write(tmp_path / "in", voc_files(2)), tmp_path / "o", classes=tmp_path / name
        )


def test_unlisted_classes_stop_the_run_before_any_image_is_read(tmp_path):
    source = write(tmp_path / "in", voc_files(6, ("ant", "bee", "cat")))
    for image in (source / "JPEGImages").iterdir():
        image.unlink()
        image.symlink_to("nowhere")
    write(tmp_path, {"names.txt": "cat\n"})
    with pytest.raises(DatasetError, match=r"'ant': 2, as in Annotations/0000.xml\n.*'bee': 2"):
        convert("voc", source, tmp_path / "out", classes=tmp_path / "names.txt")


def test_unlisted_classes_can_be_dropped(tmp_path):
    write(tmp_path, {"names.txt": "dog\n"})
    options = {"classes": tmp_path / "names.txt", "drop_unlisted_classes": True}
    convert("voc", write(tmp_path / "in", voc_files(2)), tmp_path / "out", **options)
    labels = {k: x["image/object/class/label"] for k, x in by_filename(tmp_path / "out").items()}
    assert labels == {"0000.jpg": [], "0001.jpg": [1]}
    assert [issue["code"] for issue in read_issues(tmp_path / "out")] == ["box_dropped"]


def test_the_datasets_own_list_is_used_and_completed(tmp_path):
    source = write(tmp_path / "in", voc_files(2) | {"classes.txt": "zebra\ndog\n"})
    assert ids(convert("voc", source, tmp_path / "out")) == {"zebra": 1, "dog": 2, "cat": 3}
    assert [issue["code"] for issue in read_issues(tmp_path / "out")] == ["class_added"]


def test_a_stray_list_of_other_classes_is_not_used(tmp_path):
    source = write(tmp_path / "in", voc_files(2) | {"predefined_classes.txt": "soup\nnoodles\n"})
    assert ids(convert("voc", source, tmp_path / "out")) == {"cat": 1, "dog": 2}
    assert [issue["code"] for issue in read_issues(tmp_path / "out")] == ["class_list_ignored"]


@pytest.mark.parametrize("written", ["label_map.pbtxt", "classes.txt", "manifest.json"])
def test_names_stay_text_and_every_written_list_reads_back(tmp_path, written):
    annotation = xml(boxes=[(name, 8, 6, 32, 24) for name in ODD_NAMES])
    source = write(tmp_path / "in", {"a.jpg": picture(), "a.xml": annotation})
    first = convert("voc", source, tmp_path / "out")
    assert list(ids(first)) == sorted(ODD_NAMES)
    assert [issue["code"] for issue in read_issues(tmp_path / "out")] == [
        "box_duplicate",
        "class_case",
    ]
    again = convert("voc", source, tmp_path / "again", classes=tmp_path / "out" / written)
    assert ids(again) == ids(first)


def test_a_class_that_the_list_spells_in_another_case_is_noted(tmp_path):
    files = voc_files(3) | {"classes.txt": "Dog\ncat\n"}
    convert("voc", write(tmp_path / "in", files), tmp_path / "out")
    assert [x["code"] for x in read_issues(tmp_path / "out")] == ["class_added", "class_case"]
