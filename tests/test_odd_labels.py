"""Findings about classes and boxes that are valid, but probably not meant."""

import itertools
import random
import string

import pytest

from beam_tfrec.features import box_rules
from beam_tfrec.model import Box
from beam_tfrec.quality.labels import typos
from tests.helpers import convert, picture, read_issues, write, xml


@pytest.mark.parametrize(
    ("typo", "name"),
    [
        *((typo, "dog") for typo in ("dgo", "odg", "dogg", "dogs", "dg", "dpg")),
        *((typo, "person") for typo in ("persn", "perzon", "persoin", "preson")),
        *((typo, "traffic light") for typo in ("traffic_light", "trafficlight", "trafic light")),
        ("кошак", "кошка"),
    ],
)
def test_a_rare_slip_is_a_typo(typo, name):
    assert typos({name: 50, typo: 2, "zebra": 1}) == {typo: name}
    assert not typos({name: 50, typo: 40})


@pytest.mark.parametrize(
    "names",
    [
        *("class1 class2", "class1 class11", "12 21", "1 7", "n0144 n0414", "1.5 15", "A+ A-"),
        *("car cat", "car cart", "bus bush", "mouse house", "chair hair", "RBC WBC", "dog Dog"),
        *("type_a type_b", "gradeA gradeB", "stage_ii stage_iii", "红细胞 白细胞"),
        "classa classb classc",
    ],
)
def test_classes_that_differ_on_purpose_are_none(names):
    common, *rare = names.split()
    assert not typos({common: 1000} | dict.fromkeys(rare, 1))


def test_a_typo_is_found_among_very_many_classes():
    names = map("".join, itertools.product(string.ascii_uppercase, repeat=3))
    assert typos(dict.fromkeys(names, 9) | {"horse": 90, "hrose": 1}) == {"hrose": "horse"}


def converted(tmp_path, boxes_by_split, **options):
    files = {}
    for split, images in boxes_by_split.items():
        for boxes in images:
            name = f"{split}/{len(files) // 2}"
            files |= {f"{name}.jpg": picture(len(files)), f"{name}.xml": xml("", boxes)}
    convert("voc", write(tmp_path / "in", files), tmp_path / "out", **options)
    return {(x["code"], x["source"]): x["message"] for x in read_issues(tmp_path / "out")}


def of(*names):
    return [[(name, 8, 6, 32, 24)] for name in names]


def test_a_typo_names_its_file_and_its_flag(tmp_path):
    found = converted(tmp_path, {"train": of(*["big dog"] * 5), "val": of("big dog", "big dgo")})
    assert list(found) == [("class_typo", "val/6.xml")]
    assert "--rename_classes='big dgo=big dog'" in found["class_typo", "val/6.xml"]


def test_each_split_gets_one_line_for_the_classes_that_it_lacks(tmp_path):
    many = [f"kind{n}" for n in range(10, 30)]
    splits = {"train": of("cat", *many), "val": of("cat", "owl"), "test": [[]]}
    write(tmp_path, {"names.txt": "\n".join(["cat", "owl", "unused", *many])})
    found = converted(tmp_path, splits, classes=tmp_path / "names.txt")
    assert list(found) == [
        ("class_not_in_split", "train/1.xml"),
        ("class_not_in_train", "val/22.xml"),
    ]
    assert "val lacks 20 classes" in found["class_not_in_split", "train/1.xml"]
    assert "train lacks 1 class: 'owl'" in found["class_not_in_train", "val/22.xml"]


def test_tiny_and_doubled_boxes_are_judged_as_they_were_drawn(tmp_path):
    images = [
        [("a", 8, 6, 11, 9)],
        [("a", 8, 6, 50, 40), ("b", 9, 6, 50, 41)],
        [("a", 8, 6, 50, 40), ("a", 14, 6, 56, 40), ("b", 8, 6, 14, 12)],
    ]
    found = converted(tmp_path, {"train": images}, resize="16x12")
    assert list(found) == [("box_tiny", "train/0.xml"), ("box_duplicate", "train/1.xml")]
    assert "'a' (8, 6, 11, 9) is 3x3 pixels" in found["box_tiny", "train/0.xml"]


def test_doubled_boxes_are_those_that_comparing_every_pair_finds():
    rng = random.Random(0)
    for _ in range(200):
        edges = [[x + rng.uniform(0, 0.07) for x in (0, 0.2, 0.6, 0.7)] for _ in range(4)]
        boxes = [Box("a", *x) for x in edges]
        alike = any(box_rules._overlap(*x) >= 0.9 for x in itertools.combinations(boxes, 2))
        assert bool(box_rules.odd_boxes(boxes, (500, 500))) == alike


@pytest.mark.parametrize("columns", [1, 150])
def test_boxes_in_rows_or_a_column_are_not_all_compared(monkeypatch, columns):
    rows, compared, overlap = 21_000 // columns, [], box_rules._overlap
    monkeypatch.setattr(box_rules, "_overlap", lambda *x: compared.append(1) or overlap(*x))
    boxes = [
        Box("a", x / columns, y / rows, (x + 1) / columns, (y + 1) / rows)
        for x, y in itertools.product(range(columns), range(rows))
    ]
    [(code, _)] = box_rules.odd_boxes([*boxes, boxes[777]], (10**6, 10**6))
    assert code == "box_duplicate"
    assert len(compared) <= 51 * len(boxes)


def test_sifting_many_boxes_loses_no_doubled_one(monkeypatch):
    rng = random.Random(0)
    edges = [[x + rng.uniform(0, 0.3) for x in (0, 0, 0.6, 0.6)] for _ in range(300)]
    boxes = [Box("a", *x) for x in edges]
    sifted = box_rules._twins(boxes)
    monkeypatch.setattr(box_rules, "_with_a_near_box", list)
    assert {later for _, later in sifted} >= {later for _, later in box_rules._twins(boxes)}
    assert len(sifted) > 10
    assert all(box_rules._overlap(*pair) >= 0.9 for pair in sifted)
