"""Splits that tables, file names and foreign folder names give, in every format of image files."""

import json

import pytest

from beam_tfrec import Records
from beam_tfrec.errors import DatasetError
from tests.answers import assert_replays
from tests.helpers import convert, picture, read_issues, write
from tests.test_unexplained import ANNOTATIONS, answered, sizes

FORMATS = [*ANNOTATIONS, "cvat", "coco", "csv_boxes"]
DIVIDED, MERGED = {"train": 3, "test": 2}, {"train": 5}


def _index(format, paths):
    if format == "cvat":
        box = '<box label="a" xtl="1" ytl="1" xbr="20" ybr="20"/>'
        images = "".join(f'<image name="{path}">{box}</image>' for path in paths)
        return {"annotations.xml": f"<annotations>{images}</annotations>"}
    if format == "csv_boxes":
        rows = "".join(f"{path},a,1,1,20,20\n" for path in paths)
        return {"boxes.csv": f"filename,class,xmin,ymin,xmax,ymax\n{rows}"}
    box = {"category_id": 1, "bbox": [1, 1, 19, 19]}
    content = {
        "images": [{"id": n, "file_name": path} for n, path in enumerate(paths)],
        "annotations": [{"id": n, "image_id": n, **box} for n in range(len(paths))],
        "categories": [{"id": 1, "name": "a"}],
    }
    return {"boxes.json": json.dumps(content)}


def dataset(format, stems="abcde", homes=("data",) * 5):
    pairs = list(zip(homes, stems, strict=True))
    images = {f"{home}/images/{stem}.jpg": picture(n) for n, (home, stem) in enumerate(pairs)}
    if format not in ANNOTATIONS:
        return images | _index(format, images)
    name, content = ANNOTATIONS[format]
    return images | {f"{home}/{name.format(stem)}": content for home, stem in pairs}


def table(heading, *rows):
    return {"meta/info.csv": "\n".join((heading, *rows))}


COLUMN = table("image,split", "a,train", "b,train", "c,train", "d,test", "e,test")
LISTS = {"train.csv": "n,file\n0,a.jpg\n1,b.jpg\n2,c.jpg\n", "test.csv": "n,file\n0,d.jpg\n1,e.jpg"}


@pytest.mark.parametrize("format", FORMATS)
@pytest.mark.parametrize("way", ["column", "lists", "names", "folders"])
def test_a_common_convention_is_read(tmp_path, format, way):
    files = {
        "column": dataset(format) | COLUMN,
        "lists": dataset(format) | LISTS,
        "names": dataset(format, ["train_1", "train_2", "train_3", "test_1", "test_2"]),
        "folders": dataset(format, homes=["训练图片"] * 3 + ["测试图片"] * 2),
    }[way]
    assert sizes(write(tmp_path / "in", files), tmp_path / "out") == DIVIDED


@pytest.mark.parametrize(
    "lists",
    [
        {"train.csv": "images\na\nb\nc\n", "test.csv": "images\nd\ne\n"},
        {"ids_train.csv": "a\nb\nc\n", "ids_test.csv": "d\ne\n"},
        {"x/train.txt": "a\nb\nc\n", "x/test.txt": "d\ne\n"},
        {"splits.json": json.dumps({"train": ["a", "b", "c"], "test": ["d", "e"], "seed": 1})},
        table("Training;C:\\my\\a.jpg", "Training;b.jpg", "Training;c.jpg", "TEST;d.jpg", "TEST;e"),
        COLUMN | LISTS,
    ],
)
@pytest.mark.parametrize("format", ["voc", "cvat"])
def test_lists_of_other_shapes(tmp_path, format, lists):
    source = write(tmp_path / "in", dataset(format) | lists)
    assert_replays(format, source, tmp_path)
    held_out = Records(tmp_path / "first", "test")
    assert {x["image/filename"] for x in held_out} == {b"d.jpg", b"e.jpg"}


@pytest.mark.parametrize(
    "changes",
    [
        {"stems": ["p1_1", "p1_2", "p1_3", "p2_1", "p2_2"]},
        {"homes": ["p1"] * 3 + ["p2"] * 2},
        {
            "stems": ["001_a", "001_b", "001_c", "010_a", "010_b"],
            "lists": table("id,set", "1,train", "10,test"),
        },
        {
            "stems": "abcab",
            "homes": ["s1"] * 3 + ["s2"] * 2,
            "lists": table(
                "dir,name,set", "s1,a,train", "s1,b,train", "s1,c,train", "s2,a,test", "s2,b,test"
            ),
        },
        {"stems": ["trainImg1", "trainImg2", "trainImg3", "testImg1", "testImg2"], "lists": {}},
        {"lists": {"trainval.csv": "a\nb\nc", "test.csv": "d\ne"}},
    ],
)
@pytest.mark.parametrize("format", ["segmentation", "cvat"])
def test_other_ways_to_name_a_sample(tmp_path, format, changes):
    files = dataset(format, **{k: x for k, x in changes.items() if k != "lists"})
    lists = changes.get("lists", table("patient,split", "P1,train", "P2,test"))
    assert sizes(write(tmp_path / "in", files | lists), tmp_path / "out") == DIVIDED


def test_a_row_number_is_not_taken_for_a_name(tmp_path):
    lists = {
        "train.csv": "n,file\n0,4.jpg\n1,3.jpg\n2,2.jpg",
        "test.csv": "n,file\n0,1.jpg\n1,0.jpg",
    }
    assert (
        sizes(write(tmp_path / "in", dataset("voc", "01234") | lists), tmp_path / "out") == DIVIDED
    )


def test_rows_for_images_that_are_not_there_are_reported(tmp_path):
    files = dataset("yolo") | LISTS | {"test.csv": LISTS["test.csv"] + "\n2,z.jpg"}
    assert sizes(write(tmp_path / "in", files), tmp_path / "out") == DIVIDED
    assert any("z.jpg" in str(x) for x in read_issues(tmp_path / "out"))


def test_unlabelled_test_images_are_not_backgrounds_of_train(tmp_path):
    files = dataset("yolo") | LISTS
    del files["data/labels/d.txt"], files["data/labels/e.txt"]
    assert sizes(write(tmp_path / "in", files), tmp_path / "out") == {"train": 3}


@pytest.mark.parametrize("format", ["yolo", "voc", "cvat"])
@pytest.mark.parametrize(
    "changes",
    [
        {"lists": table("id,is_train", "a,1", "b,1", "c,1", "d,0", "e,0")},
        {"lists": {"test.csv": LISTS["test.csv"]}},
        {"lists": COLUMN, "homes": ["train"] * 5},
        {"stems": ["a", "b", "c", "test1", "test2"]},
        {"homes": ["μάθηση"] * 3 + ["δοκιμή"] * 2},
        {"homes": ["fotos"] * 3 + ["fotos_de_prueba"] * 2},
    ],
)
def test_less_than_a_convention_is_asked_about(tmp_path, format, changes):
    files = dataset(format, **{k: x for k, x in changes.items() if k != "lists"})
    assert answered(tmp_path, files | changes.get("lists", {}), "may ") == [DIVIDED, MERGED]


def test_each_of_several_divisions_is_offered(tmp_path):
    rows = ("a,train,val", "b,train,train", "c,train,train", "d,test,train", "e,test,train")
    files = dataset("labelme") | table("id,fold_0,fold_1", *rows)
    assert answered(tmp_path, files, "info.csv") == [DIVIDED, {"train": 4, "val": 1}, MERGED]


def test_a_table_that_leaves_samples_out_is_asked_about(tmp_path):
    files = dataset("voc") | table("id,set", "a,train", "b,train", "c,val")
    assert answered(tmp_path, files, "info.csv") == [{"train": 2, "val": 1}, MERGED]


@pytest.mark.parametrize(
    "changes",
    [
        {"stems": ["train_1", "train_2", "car_1", "car_2", "bus_1"]},
        {"stems": ["a", "b", "latest_1", "contest_2", "test"]},
        {"stems": [f"COCO_val2014_{n}" for n in range(5)]},
        {"stems": ["train_1", "train_2", "train_3", "val_1", "val_2"], "homes": ["train"] * 5},
        {"homes": ["第1批"] * 3 + ["第2批"] * 2},
        {"lists": table("id,kind", "a,train", "b,train", "c,bus", "d,car", "e,car")},
        {"lists": table("id,fold", "a,0", "b,1", "c,2", "d,0", "e,1")},
        {"stems": ["a_1", "a_2", "a_3", "b_1", "b_2"], "lists": dict.fromkeys(LISTS, "tag\na\nb")},
        {"stems": "12345", "lists": table("epoch,phase,loss", "1,train,0.5", "1,val,0.6")},
        {"lists": {"train.csv": "text,label\ngood,1\n", "test.csv": "text,label\nbad,0\n"}},
        {
            "lists": {
                x: _index("csv_boxes", [f"{y}.jpg"])["boxes.csv"]
                for x, y in zip(LISTS, "ab", strict=True)
            }
        },
        {"lists": {"test.csv": "id,score\na,1\nb,1\nc,1\nd,1\ne,1\n"}},
        {"lists": {"train.csv": b'\xff"', "test.csv": '"a', "splits.json": "[1"}},
    ],
)
def test_look_alikes_are_left_alone(tmp_path, changes):
    files = dataset("voc", **{k: x for k, x in changes.items() if k != "lists"})
    source = write(tmp_path / "in", files | changes.get("lists", {}))
    assert sizes(source, tmp_path / "out") == MERGED


def test_a_column_that_is_not_there_is_named(tmp_path):
    source = write(tmp_path / "in", dataset("voc") | COLUMN)
    with pytest.raises(DatasetError, match=r"info\.csv has no 'set', but image, split"):
        convert(None, source, tmp_path / "out", split_of="meta/info.csv:set:test=test")


@pytest.mark.parametrize("settings", ["train: train/images\nval: val/images", "train: .\nval: ."])
def test_yolo_keeps_to_its_folders(tmp_path, settings):
    files = dataset("yolo", homes=["train"] * 3 + ["val"] * 2) | LISTS
    source = write(tmp_path / "in", files | {"data.yaml": f"names: [a]\n{settings}"})
    assert sizes(source, tmp_path / "out") == {"train": 3, "val": 2}


def test_cvat_keeps_to_its_subsets(tmp_path):
    files = dataset("cvat") | {"test.csv": "a\nb\n"}
    marked = files["annotations.xml"].replace('e.jpg"', 'e.jpg" subset="val"')
    source = write(tmp_path / "in", files | {"annotations.xml": marked})
    assert sizes(source, tmp_path / "out") == {"train": 4, "val": 1}


def test_a_coco_file_in_no_split_adds_no_classes(tmp_path):
    files = dataset("coco")
    files["train.json"] = files.pop("boxes.json")
    other = _index("coco", ["z.jpg"])["boxes.json"].replace('"a"', '"b"')
    source = write(tmp_path / "in", files | {"crops/z.jpg": picture(9), "crops/all.json": other})
    assert [x["name"] for x in convert(None, source, tmp_path / "out")["classes"]] == ["a"]
    assert sizes(source, tmp_path / "out", split_of="crops=val") == {"train": 5, "val": 1}
