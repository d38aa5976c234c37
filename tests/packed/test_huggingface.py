"""Hugging Face's Parquet files."""

import json

import pytest

from beam_tfrec import DatasetError
from tests.answers import assert_replays, offered
from tests.helpers import convert, picture, read_issues, write
from tests.packed.helpers import IMAGE, cell, class_label, edges, examples, ids, parquet, written
from tests.test_segmentation import BINARY, IDS, RGB, TABLE, encoded, masks_of

TRAIN = "data/train-00000-of-00001.parquet"
PETS = class_label("dog", "cat", "eel")
BOXES = [[2, 4, 20, 40], [40, 30, 62, 46], [30, 2, 60, 12]]
ORDERS = {
    "xyxy": lambda a, b, c, d: [a, b, c, d],
    "yxyx": lambda a, b, c, d: [b, a, d, c],
    "xywh": lambda a, b, c, d: [a, b, c - a, d - b],
    "center_xywh": lambda a, b, c, d: [(a + c) / 2, (b + d) / 2, c - a, d - b],
}


def labelled(*labels, start=0, **others):
    rows = [{"image": cell(n), "label": x} | others for n, x in enumerate(labels, start)]
    return parquet(rows, label=PETS)


def with_objects(objects):
    described = {"_type": "Sequence", "feature": {"category": PETS}}
    return {TRAIN: parquet([{"image": cell(0), "objects": objects}], objects=described)}


def test_labels_keep_their_ids_and_other_columns_stay(tmp_path):
    files = {
        TRAIN: labelled(1, 0, -1, weight=1.5, where={"city": "Oslo"}),
        "data/test-00000-of-00001.parquet": labelled(
            -1, -1, start=5, weight=0.0, where={"city": ""}
        ),
    }
    assert_replays("huggingface", write(tmp_path / "in", files), tmp_path)
    manifest = convert(None, tmp_path / "in", tmp_path / "first")
    assert (examples(manifest), ids(manifest)) == ({"train": 2}, {"dog": 0, "cat": 1, "eel": 2})
    record = written(tmp_path / "first")["0.jpg"]
    assert (record["image/encoded"], record["image/class/text"]) == (picture(0), b"cat")
    assert {1.5, b"Oslo"} == {x for key, x in record.items() if not key.startswith("image/")}
    manifest = convert(None, tmp_path / "in", tmp_path / "some", keep_columns="weight")
    assert [key for key in manifest["features"] if "image/" not in key] == ["weight"]


def test_a_list_of_labels_and_a_repeated_name(tmp_path):
    rows = [{"image": cell(n), "labels": x} for n, x in enumerate([[2, 0], []])]
    files = {TRAIN: parquet(rows, labels=[class_label("crane", "cat", "crane")])}
    manifest = convert(None, write(tmp_path / "in", files), tmp_path / "out")
    assert ids(manifest) == {"crane": 0, "cat": 1, "crane (2)": 2}
    found = {x: list(y["image/class/label"]) for x, y in written(tmp_path / "out").items()}
    assert found == {"0.jpg": [0, 2], "1.jpg": []}


def test_unsound_rows_are_rejected_and_only_listed_files_are_opened(tmp_path):
    outside = write(tmp_path, {"outside.jpg": picture(9)}) / "outside.jpg"
    paths = ["pictures/own.jpg", str(outside), "../outside.jpg", "http://127.0.0.1:9/own.jpg"]
    cells = [cell(0), {"bytes": picture(1)[:-200], "path": "cut.jpg"}, None]
    cells += [{"bytes": None, "path": path} for path in paths]
    rows = [{"image": x, "label": 0} for x in cells] + [{"image": cell(2), "label": 3}]
    files = {TRAIN: parquet(rows, label=PETS), "pictures/own.jpg": picture(8)}
    with pytest.raises(DatasetError, match="rejected"):
        convert(None, write(tmp_path / "in", files), tmp_path / "out")
    convert(None, tmp_path / "in", tmp_path / "out", max_rejected=9)
    assert written(tmp_path / "out").keys() == {"0.jpg", "own.jpg"}
    codes = sorted(x["code"] for x in read_issues(tmp_path / "out") if x["action"] == "rejected")
    assert codes == ["class_unknown", "image_damaged", *["image_missing"] * 4]


@pytest.mark.parametrize("order", ORDERS)
@pytest.mark.parametrize("as_structs", [False, True])
def test_the_order_of_a_box_is_settled_by_where_it_lies(order, as_structs, tmp_path):
    boxes = [ORDERS[order](*map(float, box)) for box in BOXES]
    objects = {"bbox": boxes, "category": [1, 0, 1], "id": [7, 8, 9]}
    if as_structs:
        objects = [{key: x[n] for key, x in objects.items()} for n in range(3)]
    manifest = convert(None, write(tmp_path / "in", with_objects(objects)), tmp_path / "out")
    record = written(tmp_path / "out")["0.jpg"]
    assert (edges(record), record["image/object/class/text"]) == (BOXES, [b"cat", b"dog", b"cat"])
    assert "objects.id" in manifest["findings"]["field_ignored"]["message"]


def test_boxes_that_fit_two_orders_need_their_areas_or_an_answer(tmp_path):
    objects = {"bbox": [[2, 4, 20, 30]], "category": [0]}
    source = write(tmp_path / "in", with_objects(objects))
    answers = offered(None, source, tmp_path / "out")
    assert answers == [{"box_order": "xywh"}, {"box_order": "xyxy"}]
    convert(None, source, tmp_path / "out", **answers[1])
    assert edges(written(tmp_path / "out")["0.jpg"]) == [[2, 4, 20, 30]]
    convert(None, write(source, with_objects(objects | {"area": [600]})), tmp_path / "area")
    assert edges(written(tmp_path / "area")["0.jpg"]) == [[2, 4, 22, 34]]


def test_several_columns_of_images_or_labels_are_asked_about(tmp_path):
    rows = [{"image": cell(0), "back": cell(1), "kind": 0, "mood": 1}]
    files = {TRAIN: parquet(rows, back=IMAGE, kind=PETS, mood=class_label("sad", "glad"))}
    source, output = write(tmp_path / "in", files), tmp_path / "out"
    _, image = offered(None, source, output, "one image")
    _, label = offered(None, source, output, "one label", **image)
    manifest = convert(None, source, output, **image, **label)
    record = written(output)["1.jpg"]
    assert (record["image/class/text"], record["kind"]) == (b"glad", 0)
    assert "'image' is not read" in manifest["findings"]["field_ignored"]["message"]


def test_splits_come_from_names_and_a_missing_shard_is_noted(tmp_path):
    stems = "train-00001-of-00002", "dev-00000-of-00001-0a1b", "extra-00000-of-00001", "eval"
    files = {f"{stem}.parquet": labelled(0, start=n) for n, stem in enumerate(stems)}
    manifest = convert(None, write(tmp_path / "in", files), tmp_path / "out")
    assert examples(manifest) == dict.fromkeys(("train", "val", "test", "extra"), 1)
    assert manifest["findings"]["shard_missing"]["count"] == 1


def test_several_configurations_are_asked_about(tmp_path):
    files = {"a/train/0000.parquet": labelled(0), "a/test/0000.parquet": labelled(0, start=1)}
    source = write(
        tmp_path / "in", files | {"b/train-00000-of-00001.parquet": labelled(1, 1, start=2)}
    )
    found = [
        examples(convert(None, source, tmp_path / str(n), **flags))
        for n, flags in enumerate(offered(None, source, tmp_path / "out", "configurations"))
    ]
    assert found == [{"train": 1, "test": 1}, {"train": 2}, {"train": 3, "test": 1}]


def test_plain_cells_of_bytes_are_images_too_and_a_cut_file_is_named(tmp_path):
    content = parquet([{"jpeg": picture(n), "caption": "A dog"} for n in range(2)])
    manifest = convert(None, write(tmp_path / "in", {"rows.parquet": content}), tmp_path / "out")
    assert (manifest["task"], examples(manifest)) == ("images", {"train": 2})
    with pytest.raises(DatasetError, match=r"cut\.parquet cannot be read"):
        convert(None, write(tmp_path / "in", {"cut.parquet": content[:-9]}), tmp_path / "cut")


def test_mmmu(data, tmp_path):
    *each, together = offered(None, data / "hf_parquet/mmmu", tmp_path)
    manifest = convert(None, data / "hf_parquet/mmmu", tmp_path, **together)
    assert (len(each), examples(manifest)) == (3, {"val": 15})
    assert sum("image/" not in key for key in manifest["features"]) == 9
    assert "field_ignored" not in manifest["findings"]


def with_masks(*masks, column="annotation", **others):
    cells = ({"bytes": mask, "path": None} if mask else None for mask in masks)
    rows = [{"image": cell(n), column: x} | others for n, x in enumerate(cells)]
    return {TRAIN: parquet(rows, **{"label": PETS, column: IMAGE})}


@pytest.mark.parametrize(
    ("mask", "lists", "expected", "names"),
    [
        (IDS, {"id2label.json": '{"0": "a", "1": "b", "2": "c"}'}, IDS, "a b c"),
        (BINARY * 255, {}, BINARY, "background foreground"),
        (RGB[IDS], {"class_dict.csv": TABLE}, IDS, "sky road car"),
    ],
    ids=["ids", "binary", "colours"],
)
def test_a_column_of_masks(tmp_path, mask, lists, expected, names):
    source = write(tmp_path / "in", with_masks(encoded(mask), None, column="label") | lists)
    assert_replays("huggingface", source, tmp_path)
    manifest = convert(None, source, tmp_path / "first")
    assert (list(ids(manifest)), manifest["samples"]["skipped"]) == (names.split(), 1)
    assert (masks_of(tmp_path / "first")["0.jpg"] == expected).all()


def test_a_mask_beside_a_label_is_asked_about(tmp_path):
    source = write(tmp_path / "in", with_masks(encoded(IDS), label=1))
    answers = offered(None, source, tmp_path / "out")
    tasks = [convert(None, source, tmp_path / "out", overwrite=True, **x)["task"] for x in answers]
    assert tasks == ["segmentation", "classification"]


def test_a_photograph_is_no_mask_whatever_its_column_is_called(tmp_path):
    source = write(tmp_path / "in", with_masks(picture(7), column="gt"))
    assert offered(None, source, tmp_path / "out")[1] == {"image_column": "gt"}


def test_a_file_is_read_alone_among_pictures(tmp_path):
    files = {"rows.parquet": labelled(0)} | {f"{n}.png": picture(n) for n in range(4)}
    manifest = convert(None, write(tmp_path / "in", files) / "rows.parquet", tmp_path / "out")
    assert (manifest["task"], manifest["files"]["unused"]) == ("classification", {"not_chosen": 4})


def image_folder(home, order, *, below="", start=0):
    objects = {"bbox": [ORDERS[order](*box) for box in BOXES], "categories": [0, 2, 2]}
    rows = [
        {"file_name": f"{below}0.jpg", "objects": objects, "site": "a"},
        {"file_name": f"{below}1.jpg", "objects": {"bbox": [], "categories": []}, "site": "b"},
    ]
    images = {f"{home}{below}{n}.jpg": picture(start + n) for n in range(2)}
    return images | {f"{home}metadata.jsonl": "\n".join(map(json.dumps, rows))}


@pytest.mark.parametrize("order", ["xywh", "xyxy"])
def test_an_image_folders_objects_are_boxes(tmp_path, order):
    files = image_folder("train/", order) | image_folder("test/", order, start=2)
    assert_replays("huggingface", write(tmp_path / "in", files), tmp_path)
    for split, start in (("train", 0), ("test", 2)):
        full, empty = (x for _, x in sorted(written(tmp_path / "first", split).items()))
        assert (edges(full), edges(empty)) == (BOXES, [])
        assert list(full["image/object/class/label"]) == [1, 3, 3]
        assert (full["site"], full["image/encoded"]) == (b"a", picture(start))


def test_one_metadata_file_takes_its_splits_from_the_images_folders(tmp_path):
    train, val = (image_folder("", "xywh", below=x, start=len(x)) for x in ("train/", "val/"))
    rows = {"metadata.jsonl": f"{train['metadata.jsonl']}\n{val['metadata.jsonl']}"}
    manifest = convert(None, write(tmp_path / "in", train | val | rows), tmp_path / "out")
    assert examples(manifest) == {"train": 2, "val": 2}


@pytest.mark.parametrize(
    ("line", "message"),
    [('{"file', "line 3, is not valid JSON"), ("[]", "no JSON object"), ('{"site": 1}', "types")],
)
def test_damaged_metadata_is_named(tmp_path, line, message):
    files = image_folder("", "xywh")
    files["metadata.jsonl"] += f"\n{line}"
    with pytest.raises(DatasetError, match=f"metadata.jsonl.*{message}"):
        convert("huggingface", write(tmp_path / "in", files), tmp_path / "out")
