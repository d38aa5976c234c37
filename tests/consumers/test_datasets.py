"""Parquet files that Hugging Face's `datasets` writes."""

import os

import pytest

from tests.helpers import convert, picture
from tests.packed.helpers import cell, edges, examples, ids, written

os.environ["HF_HUB_OFFLINE"] = "1"
import datasets
from datasets import ClassLabel, Image, LargeList, List, Sequence, Value

PETS = ClassLabel(names=["dog", "cat", "eel"])
OBJECT = {"bbox": List(Value("float32"), 4), "category": PETS, "area": Value("int64")}


def converted(folder, rows, **features):
    dataset = datasets.Dataset.from_list(rows, datasets.Features(image=Image(), **features))
    dataset.to_parquet(folder / "in/data/validation-00000-of-00001.parquet")
    return convert(None, folder / "in", folder / "out", max_rejected=1), written(
        folder / "out", "val"
    )


def test_class_labels_and_a_cut_jpeg(tmp_path):
    rows = [{"image": cell(n), "label": x, "note": "a"} for n, x in enumerate((1, -1, 0))]
    rows[2]["image"]["bytes"] = picture(2)[:-200]
    manifest, records = converted(tmp_path, rows, label=PETS, note=Value("string"))
    assert manifest["samples"] == {"found": 3, "written": 1, "rejected": 1, "skipped": 1}
    assert ids(manifest) == {"dog": 0, "cat": 1, "eel": 2}
    assert (records["0.jpg"]["image/encoded"], records["0.jpg"]["note"]) == (picture(0), b"a")


@pytest.mark.parametrize("container", [List, LargeList, Sequence])
def test_lists_of_labels(container, tmp_path):
    _, records = converted(tmp_path, [{"image": cell(0), "tags": [2, 1]}], tags=container(PETS))
    assert records["0.jpg"]["image/class/text"] == [b"cat", b"eel"]


@pytest.mark.parametrize(
    ("container", "objects"),
    [
        (List, [{"bbox": [2, 4, 20, 30], "category": 1, "area": 600}]),
        (Sequence, {"bbox": [[2, 4, 20, 30]], "category": [1], "area": [600]}),
    ],
)
def test_objects_in_both_storages(container, objects, tmp_path):
    rows = [{"image": cell(0), "objects": objects}]
    manifest, records = converted(tmp_path, rows, objects=container(OBJECT))
    assert (examples(manifest), edges(records["0.jpg"])) == ({"val": 1}, [[2, 4, 22, 34]])
    assert records["0.jpg"]["image/object/class/text"] == [b"cat"]
