"""Layouts: recognising them, seeing them, replaying and correcting them; and every file's fate."""

import json
import re
import shutil

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from beam_tfrec import DatasetError, QuestionError, Records, StorageError, UsageError
from tests import datasets
from tests.helpers import (
    by_filename,
    convert,
    dataset_bytes,
    picture,
    pixel_boxes,
    read_issues,
    run,
    voc_files,
    write,
    xml,
)

EVERY_FORMAT = datasets.FORMATS | {"table": lambda count: {"rows.csv": "a,b\n" + "1,x\n" * count}}


def examples(manifest):
    return {name: split["examples"] for name, split in manifest["splits"].items()}


def in_folder(folder, files):
    return {f"{folder}/{name}": content for name, content in files.items()}


def edited(output, **changes):
    path = output.parent / "edited.json"
    path.write_text(json.dumps(json.loads((output / "layout.json").read_text()) | changes))
    return path


@pytest.mark.parametrize("format", EVERY_FORMAT)
def test_the_format_is_recognised_and_its_layout_replays(format, tmp_path):
    strays = {"README.md": "Hi", "train.py": "", "LICENSE.txt": "Free", "__MACOSX/._a.jpg": "x"}
    files = EVERY_FORMAT[format](8) | strays
    source = write(tmp_path / "in", files)
    manifest = convert(format, source, tmp_path / "named")
    assert manifest["read_as"][0]["Format"] == format
    unused = {"litter": 1, "not_data": 3}
    assert manifest["files"] == {"found": len(files), "used": len(files) - 4, "unused": unused}
    convert(None, source, tmp_path / "recognised")
    convert(None, source, tmp_path / "replayed", layout=tmp_path / "named/layout.json")
    named = dataset_bytes(tmp_path / "named")
    assert named == dataset_bytes(tmp_path / "recognised") == dataset_bytes(tmp_path / "replayed")
    assert str(tmp_path).encode() not in named["layout.json"]


def test_the_summary_and_the_report_start_with_the_layout(tmp_path):
    source = write(tmp_path / "in", in_folder("train", voc_files(2)))
    result = run("beam_tfrec", "convert", "--input", source, "--output", tmp_path / "out")
    assert re.search(r"\nRead as\n  Format +voc\n.*Splits +train from train\n", result.stdout, re.S)
    assert "Files: 4 found, 4 used" in result.stdout
    assert "train from train" in (tmp_path / "out/report.html").read_text()


def test_an_edited_layout_corrects_the_reading(tmp_path):
    files = in_folder("day", voc_files(3)) | in_folder("night", voc_files(2, size=(60, 48)))
    source, output = write(tmp_path / "in", files), tmp_path / "out"
    assert examples(convert("voc", source, output)) == {"train": 5}
    splits = {"train": ["day"], "test": ["night"]}
    layout = edited(output, splits=splits, ignored={"day/Annotations/0000.xml": "It is wrong"})
    manifest = convert("voc", source, output, layout=layout, overwrite=True)
    assert examples(manifest) == {"train": 2, "test": 2}
    assert manifest["files"]["unused"] == {"annotation_missing": 1, "file_ignored": 1}
    assert manifest["findings"]["file_ignored"]["message"].startswith("It is wrong.")


def test_a_pinned_layout_takes_new_samples_and_refuses_what_it_does_not_know(tmp_path):
    source = write(tmp_path / "in", in_folder("train", voc_files(2)))
    convert("voc", source, tmp_path / "first")
    pinned = {"layout": tmp_path / "first/layout.json", "overwrite": True}
    write(source, in_folder("train", voc_files(3)) | {"notes.csv": "a,b\n"})
    assert examples(convert("voc", source, tmp_path / "out", **pinned)) == {"train": 3}
    write(source, in_folder("val", voc_files(1)))
    with pytest.raises(DatasetError, match=r"no longer fits .*layout.json.* val/"):
        convert("voc", source, tmp_path / "out", **pinned)
    shutil.rmtree(source / "train")
    with pytest.raises(DatasetError, match=r"no longer fits .*: train is not in"):
        convert("voc", source, tmp_path / "out", **pinned)
    assert len(Records(tmp_path / "out")) == 3


@pytest.mark.parametrize(
    ("changes", "error", "message"),
    [
        ({"split": {}}, DatasetError, "unknown field `split`"),
        ({"splits": {"../x": ["a"]}}, DatasetError, "a split's name is"),
        ({"images": "JPEGImages"}, DatasetError, r"Expected `array`.*images"),
        ({"classes": "../classes.txt"}, DatasetError, r"\.\./classes.txt is not in"),
        ({"format": "pdf"}, DatasetError, "has to be one of voc"),
    ],
)
def test_a_wrong_layout_is_explained(tmp_path, changes, error, message):
    source = write(tmp_path / "in", voc_files(1) | {"../classes.txt": "cat\n"})
    convert("voc", source, tmp_path / "out")
    with pytest.raises(error, match=message):
        convert("voc", source, tmp_path / "new", layout=edited(tmp_path / "out", **changes))


def test_another_formats_layout_is_refused(tmp_path):
    convert("voc", write(tmp_path / "in", voc_files(1)), tmp_path / "out")
    with pytest.raises(UsageError, match="is for voc, not coco"):
        convert("coco", tmp_path / "in", tmp_path / "new", layout=tmp_path / "out/layout.json")


def test_implausible_classes_are_asked_about_and_the_answer_lasts(tmp_path):
    plates = [[(f"AB {index} {x}", 8, 6, 32, 24) for x in range(60)] for index in range(2)]
    files = voc_files(2) | {f"Annotations/000{n}.xml": xml("", x) for n, x in enumerate(plates)}
    source = write(tmp_path / "in", files)
    with pytest.raises(QuestionError, match="120 classes for 120 boxes") as asked:
        convert("voc", source, tmp_path / "out")
    [layout] = re.findall(r"--layout=(\S+)", str(asked.value))
    for _ in range(2):
        assert len(convert("voc", source, tmp_path / "out", layout=layout)["classes"]) == 120


def test_two_formats_in_one_folder_are_asked_about(tmp_path):
    source = write(tmp_path / "in", datasets.voc(4) | datasets.yolo(4))
    with pytest.raises(QuestionError, match=r"(?s)pipelines\.voc.*pipelines\.yolo"):
        convert(None, source, tmp_path / "out")
    manifest = convert("yolo", source, tmp_path / "out")
    assert manifest["findings"]["file_ignored"]["count"] == 4


def test_one_stray_annotation_does_not_make_a_dataset_of_boxes(tmp_path):
    files = datasets.classification(8) | {"cat/0000.xml": xml("0000.jpg", size=datasets.SIZE)}
    with pytest.raises(QuestionError, match=r"(?s)pipelines\.voc.*pipelines\.classification"):
        convert(None, write(tmp_path / "in", files), tmp_path / "out")


CREATE_ML = [{"image": "0.jpg", "annotations": [{"label": "a", "coordinates": {"x": 1}}]}]
LABEL_STUDIO = [{"data": {}, "annotations": [{"result": [{"from_name": "a", "to_name": "b"}]}]}]


@pytest.mark.parametrize("format", [None, "voc", "coco", "classification"])
@pytest.mark.parametrize(
    ("tool", "content"), [("CreateML", CREATE_ML), ("Label Studio", LABEL_STUDIO)]
)
def test_a_kind_that_is_not_read_is_named(tmp_path, format, tool, content):
    split = {"0.jpg": picture(), "1.jpg": picture(1), "labels.json": json.dumps(content)}
    source = write(tmp_path / "in", in_folder("train", split) | in_folder("valid", split))
    with pytest.raises(DatasetError, match=f"labels.json is {tool}'s format") as refused:
        convert(format, source, tmp_path / "out")
    assert "may be for" not in str(refused.value)


def test_another_pipeline_is_named_only_if_it_reads_the_input(tmp_path):
    files = {"a.jpg": picture(), "package.json": '{"name": "a"}', "config.yaml": "rate: 1"}
    with pytest.raises(DatasetError, match="Looked for Pascal VOC") as refused:
        convert("voc", write(tmp_path / "in", files), tmp_path / "out")
    assert "pipelines" not in str(refused.value)


@pytest.mark.parametrize("name", ["validate", "eval", "dev"])
def test_a_folder_beside_train_is_a_split(tmp_path, name):
    files = in_folder("train", voc_files(2)) | in_folder(name, voc_files(3, size=(60, 48)))
    manifest = convert("voc", write(tmp_path / "in", files), tmp_path / "out")
    assert examples(manifest) == {"train": 2, name.replace("validate", "val"): 3}


def test_a_trainval_that_adds_nothing_is_left_out(tmp_path):
    both = "0000\n0001\n"
    lists = in_folder("ImageSets/Main", {"train.txt": both, "trainval.txt": both, "val.txt": ""})
    manifest = convert("voc", write(tmp_path / "in", voc_files(2) | lists), tmp_path / "out")
    assert examples(manifest) == {"train": 2}


def test_the_list_of_classes_that_fits_is_used(tmp_path):
    maps = {
        "data/other.pbtxt": "item { id: 1 name: 'car' }",
        "training/labelmap.pbtxt": "item { id: 1 name: 'dog' } item { id: 2 name: 'cat' }",
    }
    manifest = convert("voc", write(tmp_path / "in", voc_files(2) | maps), tmp_path / "out")
    assert [x["name"] for x in manifest["classes"]] == ["dog", "cat"]


@pytest.mark.parametrize(
    "points",
    [
        "<x1>8</x1><y1>20</y1><x2>32</x2><y2>6</y2><x3>20</x3><y3>24</y3>",
        "".join(f"<pt><x>{x}</x><y>{y}</y></pt>" for x, y in ((8, 20), (32, 6), (20, 24))),
    ],
)
def test_a_voc_polygon_becomes_the_box_around_it(tmp_path, points):
    text = f"<annotation><object><name>dog</name><polygon>{points}</polygon></object></annotation>"
    convert("voc", write(tmp_path / "in", {"a.xml": text, "a.jpg": picture()}), tmp_path / "out")
    assert pixel_boxes(by_filename(tmp_path / "out")["a.jpg"]) == [("dog", 8, 6, 32, 24)]


def test_an_image_in_another_split_is_pointed_to(tmp_path):
    files = {
        f"{x}/{x}1.{y}": z
        for x in ("train", "test")
        for y, z in (("jpg", picture()), ("xml", xml("")))
    }
    files |= {"test/x.xml": xml("x.jpg"), "train/x.jpg": picture(1)}
    manifest = convert("voc", write(tmp_path / "in", files), tmp_path / "out")
    assert "train/x.jpg is in another split" in manifest["findings"]["image_missing"]["message"]


def test_every_unused_file_that_could_be_data_has_a_finding(tmp_path):
    strays = ("JPEGImages/spare.jpg", "SegmentationClass/0000.png", "more.zip", "boxes.csv", "blob")
    files = (
        voc_files(2) | dict.fromkeys(strays, picture(9)) | {"blob": "?", "pom.xml": "<project/>"}
    )
    source = write(tmp_path / "in", files | {".git/config": "", "JPEGImages/.DS_Store": ""})
    manifest = convert("voc", source, tmp_path / "out")
    unused = {"annotation_missing": 1, "file_ignored": 4, "litter": 1, "not_an_annotation": 1}
    assert manifest["files"] == {"found": 11, "used": 4, "unused": unused}
    assert {x["source"] for x in read_issues(tmp_path / "out")} == {*strays, "pom.xml"}


def test_a_folder_that_is_a_dead_link_fails_the_run(tmp_path):
    source, output = write(tmp_path / "in", datasets.classification(4)), tmp_path / "out"
    (source / "bird").symlink_to(write(tmp_path / "birds", {"a.jpg": picture(7)}))
    convert("classification", source, output)
    shutil.rmtree(tmp_path / "birds")
    with pytest.raises(StorageError, match=r"bird: it is a link to"):
        convert("classification", source, output, overwrite=True)
    assert len(Records(output)) == 5


def test_a_copy_of_an_output_is_not_read(tmp_path):
    source = write(tmp_path / "in", {"rows.jsonl": '{"a": 1}\n{"a": 0.1}\n'})
    convert("table", source, tmp_path / "out")
    shutil.copytree(tmp_path / "out", source / "copy", ignore=shutil.ignore_patterns(".beam-tfrec"))
    manifest = convert("table", source, tmp_path / "again")
    assert (examples(manifest), list(manifest["files"]["unused"])) == ({"train": 2}, ["output"])
    with pytest.raises(DatasetError, match="No data file is there"):
        convert(None, source / "copy", tmp_path / "third")


def test_nested_anchors_are_refused(tmp_path):
    levels = (f"a{n}: &a{n} [{', '.join([f'*a{n - 1}'] * 9)}]" for n in range(1, 12))
    bomb = "\n".join(["a0: &a0 [x]", *levels, "names: [cat, dog]", "train: *a11"])
    with pytest.raises(DatasetError, match=r"data.yaml stands for more than"):
        convert(
            "yolo", write(tmp_path / "in", datasets.yolo(2) | {"data.yaml": bomb}), tmp_path / "out"
        )


LOOK_ALIKES = st.sampled_from(
    [
        *("license-1", "LICENSE", "readme", "train", "test", "val", "data", "images", "labels"),
        *(".x", "_x", "classes", "requirements", "background", "1.10", "a b", "masks", "unknown"),
    ]
)


def renamed(files, names):
    """The files with each name replaced in their paths and in their text."""

    def rename(text):
        return re.sub(
            rf"(?<![A-Za-z0-9])({'|'.join(names)})(?![a-z0-9])", lambda x: names[x[0]], text
        )

    return {rename(path): rename(x) if isinstance(x, str) else x for path, x in files.items()}


def contents(output, names):
    """Each record's split, image and classes, or its row."""
    manifest = json.loads((output / "manifest.json").read_text())
    found = []
    for split in manifest["splits"]:
        for x in Records(output, split):
            listed = x.get("image/object/class/text") or x.get("image/segmentation/class/text")
            classes = listed or [x.get("image/class/text", x.get("kind"))]
            plain = [names.get(name.decode(), name.decode()) for name in classes]
            found.append((split, x.get("image/key/sha256", x.get("n")), plain))
    return sorted(found)


def two_tables(count):
    rows = [f"{n},{'cat' if n % 2 else 'dog'}\n" for n in range(count)]
    return {f"000{n}.csv": "n,kind\n" + "".join(rows[n::3]) for n in range(3)}


@pytest.mark.parametrize("format", EVERY_FORMAT)
def test_renaming_gives_the_same_records_or_a_question(format, tmp_path_factory):
    make = two_tables if format == "table" else datasets.FORMATS[format]
    home = tmp_path_factory.mktemp(format)
    convert(format, write(home / "in", make(8)), home / "out")

    @settings(max_examples=4 if format in ("cifar", "mnist") else 14)
    @given(st.lists(LOOK_ALIKES, min_size=4, max_size=4, unique_by=str.lower), st.booleans())
    def check(new, is_named):
        names = dict(zip(("0000", "0001", "cat", "dog"), new, strict=True))
        files = renamed(make(8), names)
        if format == "cifar":
            files["batches.meta"] = datasets.cifar_names(new[2:])
        if format == "huggingface":
            files = datasets.huggingface(8, new[2:])
        folder = tmp_path_factory.mktemp("renamed")
        try:
            convert(format if is_named else None, write(folder / "in", files), folder / "out")
        except DatasetError as error:
            assert "Choose:" in str(error)
        else:
            assert contents(folder / "out", {}) == contents(home / "out", names)

    check()


def test_a_stray_label_file_does_not_displace_a_partly_annotated_dataset(tmp_path):
    unannotated = {f"train/more{n}.jpg": picture(n) for n in range(30)}
    annotated = {f"train/{n}.jpg": picture(n) for n in range(10)}
    annotated |= {f"train/{n}.xml": xml(f"{n}.jpg") for n in range(10)}
    stray = {"train/more0.txt": "0 0.5 0.5 0.2 0.2\n", "train/classes.txt": "dog\n"}
    with pytest.raises(QuestionError, match=r"pipelines\.voc"):
        convert(None, write(tmp_path / "in", unannotated | annotated | stray), tmp_path / "out")
