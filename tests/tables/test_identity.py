"""With --split_ratios, a row's split depends on its values alone."""

import io
import itertools
import json

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import beam_tfrec
from beam_tfrec.options import parse_options
from beam_tfrec.tables.examine import examine
from beam_tfrec.tables.identity import row_ids
from beam_tfrec.tables.python_rows import rows_of
from tests.helpers import convert, write

ROWS = [{"id": n, "age": n % 70, "name": f"é{n % 9}"} for n in range(300)]
CSV = "id,age,name\n" + "".join("{id},{age},{name}\n".format(**row) for row in ROWS)


def val_ids(folder, files, key="id", **options):
    source, output = write(folder / "in", files), folder / "out"
    convert("table", source, output, split_ratios="train=0.8,val=0.2", **options)
    train, val = ([int(x[key]) for x in beam_tfrec.Records(output, y)] for y in ("train", "val"))
    assert sorted(x for x in train + val if x < 300) == list(range(300))
    return {id for id in val if id < 300}


def parquet(rows):
    file = io.BytesIO()
    pq.write_table(pa.Table.from_pylist(rows), file)
    return file.getvalue()


def test_types_names_files_and_other_rows_move_nothing(tmp_path):
    expected = val_ids(tmp_path / "plain", {"t.csv": CSV})
    assert 40 < len(expected) < 80
    floats = [row | {"age": float(row["age"])} for row in ROWS]
    changes = [
        ({"t.csv": CSV + "1000,33.5,x\n"}, {}),
        ({"t.csv": CSV + "1000,old,7\n1001\n"}, {"max_rejected": 1}),
        ({"t.csv": CSV}, {"rename_keys": "id=zone", "key": "zone", "schema": "age=bytes,id=float"}),
        ({"t.csv": CSV.replace("id,age,name", "key,years,a")}, {"key": "key"}),
        ({"1.parquet": parquet(floats[100:]), "2.parquet": parquet(ROWS[:100])}, {}),
    ]
    for number, (files, options) in enumerate(changes):
        assert val_ids(tmp_path / str(number), files, **options) == expected


def test_nor_do_they_in_json(tmp_path):
    rows = [{"id": n, "at": {"x": n % 5, "y": [[n], [1, 2]]}} for n in range(300)]
    lines = "".join(json.dumps(row) + "\n" for row in rows)
    expected = val_ids(tmp_path / "plain", {"t.jsonl": lines})
    more = lines + '{"id": 999.5, "at": {"x": "far"}, "aa": 1}\n'
    assert val_ids(tmp_path / "more", {"t.jsonl": more}, schema="at/y=float") == expected
    assert val_ids(tmp_path / "whole", {"t.jsonl": lines}, schema="at=bytes") == expected


def ids(*dicts):
    return row_ids(examine(rows_of(dicts, "items"), parse_options(None, {}))).tolist()


VALUES = [None, True, 33, 0.1, 2**70, "tea", "33", b"\xff", [], [1, 2], ["a"], [[1], [2, 3]]]
VALUES += [{"k": 1}, [{"k": "v"}], np.eye(2, dtype="uint8"), np.ones(2, "float32"), float("nan")]


def test_no_neighbour_changes_an_id():
    for value, other in itertools.product(VALUES, repeat=2):
        if not isinstance(value, bytes) and not isinstance(other, bytes):
            assert ids({"x": value}, {"x": other, "a": 1})[0] == ids({"x": value})[0], (
                value,
                other,
            )
    assert ids({"x": b"tea"}, {"x": 33}, {"x": b"\xff"})[:2] == ids({"x": "tea"}, {"x": 33.0})


@pytest.mark.parametrize("zero", [0, None])
def test_the_same_values_in_other_columns_are_another_row(zero):
    one_hot = [{name: 1 if name == hot else zero for name in "abcdef"} for hot in "abcdef"]
    assert len(set(ids(*one_hot))) == 6 and len(set(ids({"x": [0, 1]}, {"x": [1, 0]}))) == 2


def test_ids_never_change():
    assert ids({"a": 1, "b": "tea", "c": [0.5, 2]}) == [957852932573353760]
