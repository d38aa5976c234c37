"""Layouts that are replayed and edited, and inputs that are renamed."""

import json
import random

import pytest

from beam_tfrec import DatasetError
from beam_tfrec.errors import QuestionError
from beam_tfrec.formats.classification.folder_names import named_split
from tests.classification.helpers import (
    converted,
    filled,
    make,
    records,
    summary,
)
from tests.helpers import convert, dataset_bytes, picture, write

INPUTS = {
    "folders": (filled("data/train/cat", "data/train/dog", "data/test", "plots"), {}),
    "splits in classes": (filled("cat/train", "cat/val", "dog/train", "dog/val"), {}),
    "names": (["cat.1.jpg", "dog.1.jpg"], {}),
    "list": (filled("images"), {"x.csv": "Pets\nid;label;size\n0;cat;big\n1;dog;small"}),
}


def pinned(tmp_path, kind):
    source = make(tmp_path, *INPUTS[kind])
    convert(None, source, tmp_path / "first")
    return source, tmp_path / "first/layout.json"


@pytest.mark.parametrize("kind", INPUTS)
def test_a_layout_is_replayed(tmp_path, kind):
    source, layout = pinned(tmp_path, kind)
    convert(None, source, tmp_path / "again", layout=layout)
    assert dataset_bytes(tmp_path / "again") == dataset_bytes(tmp_path / "first")


@pytest.mark.parametrize(
    ("kind", "new", "split"),
    [("folders", "data/train/eel/0.jpg", "train"), ("splits in classes", "eel/val/0.jpg", "val")],
)
def test_a_pinned_layout_takes_a_new_class(tmp_path, kind, new, split):
    source, layout = pinned(tmp_path, kind)
    write(source, {new: picture(99)})
    assert summary(records(source, layout=layout))[split] == "cat cat dog dog eel"


@pytest.mark.parametrize(
    ("kind", "change", "says"),
    [
        ("folders", {"data/val/cat/0.jpg": picture(99)}, "no longer fits"),
        ("list", {"x.csv": "Pets\nid;kind\n0;cat"}, "x.csv has no column label"),
    ],
)
def test_an_input_that_no_longer_fits_is_refused(tmp_path, kind, change, says):
    source, layout = pinned(tmp_path, kind)
    with pytest.raises(DatasetError, match=says):
        records(write(source, change), layout=layout)


def test_a_layout_can_be_edited(tmp_path):
    source, saved = pinned(tmp_path, "list")
    layout = json.loads(saved.read_text())
    layout["columns"]["x.csv"]["label"] = "size"
    edited = write(tmp_path, {"edited.json": json.dumps(layout)}) / "edited.json"
    assert summary(records(source, layout=edited)) == {"train": "big small"}
    edited.write_text(json.dumps(layout | {"label_pattern": "("}))
    with pytest.raises(DatasetError, match="label_pattern"):
        records(source, layout=edited)


LOOKALIKES = [
    *("train", "test", "val", "data", "dataset", "images", ".x", "license-1", "mask", "labels"),
    *("samples", "unknown", "eval", "fold_1", "readme", "train_station", "a [1]", "cat", "dog"),
]
SHAPES = [
    *("{label}/{name}", "pets/{label}/{name}", "{split}/{label}/{name}", "{label}/{split}/{name}"),
    *("{split}/{split}/{label}/{name}", "{label}/{time}/{name}", "{split}/{label}.{index}"),
    "pictures/{name}",
]


def renamed_input(seed):
    """The true split and class of each path, where classes and files have odd names."""
    generator = random.Random(seed)
    shape, labels = (
        SHAPES[seed % len(SHAPES)],
        generator.sample(LOOKALIKES, generator.randint(2, 4)),
    )
    if all(map(named_split, labels)):  # then nothing could tell them from splits
        labels.append("eel")
    truth = {}
    for index in range(4 * len(labels)):
        label, (split, time) = labels[index // 4], (("train", "day"), ("test", "night"))[index % 2]
        name = f"{generator.choice(LOOKALIKES)}_{index}"
        path = shape.format(label=label, name=name, split=split, time=time, index=index)
        truth[f"{path}.jpg"] = split if "{split}" in shape else "train", label
    rows = (f"{path},{label}" for path, (_, label) in truth.items())
    return truth, {} if "{label}" in shape else {"x.csv": "\n".join(rows)}


@pytest.mark.parametrize("seed", range(16))
def test_renaming_gives_the_same_records_or_a_question(tmp_path, seed):
    truth, files = renamed_input(seed)
    try:
        found = converted(tmp_path, truth, files)
    except QuestionError as question:
        assert "\n  --" in str(question)
    else:
        assert sorted((split, x) for (split, _), (x, _) in found.items()) == sorted(truth.values())
