"""Dicts as rows, through `beam_tfrec.write`."""

import datetime
import itertools
from decimal import Decimal
from pathlib import PurePosixPath

import numpy as np
import pandas as pd
import pytest

import beam_tfrec
from beam_tfrec.errors import DatasetError
from beam_tfrec.options import parse_options
from beam_tfrec.tables.encode import encode_rows
from beam_tfrec.tables.examine import examine
from beam_tfrec.tables.python_rows import UnfitValueError, rows_of
from beam_tfrec.tables.schema import feature_types
from tests.helpers import read_records

NOON = datetime.datetime(2024, 1, 2, 12)
WRITTEN = {
    "int": (7, [7]),
    "bool": (True, [1]),
    "digits": ("007", [b"007"]),
    "number_as_text": ("1.5", [b"1.5"]),
    "bytes": (bytearray(b"\xff\0"), [b"\xff\0"]),
    "none": (None, []),
    "tuple": ((1, np.float32(2.5)), [1, 2.5]),
    "scalar": (np.uint8(200), [200]),
    "vector": (np.array([1, 2], ">i2"), [1, 2]),
    "words": (np.array(["é", "b"]), ["é".encode(), b"b"]),
    "time": (NOON, [b"2024-01-02 12:00:00.000000"]),
    "utc": (pd.Timestamp(NOON, tz="UTC"), [b"2024-01-02 12:00:00.000000Z"]),
    "day": (np.datetime64("2024-01-02"), [b"2024-01-02"]),
    "gap": (pd.NaT, []),
    "duration": (datetime.timedelta(seconds=2), [2_000_000]),
    "decimal": (Decimal("1.50"), [1.5]),
    "path": (PurePosixPath("a/b.wav"), [b"a/b.wav"]),
    "objects": ([{"k": np.int8(1)}], [b'[{"k":1}]']),
}


def test_each_kind_of_value(tmp_path):
    row = {name: value for name, (value, _) in WRITTEN.items()} | {"at": {"x": np.ones(2)}}
    beam_tfrec.write([row], tmp_path, direct_num_workers=1)
    assert read_records(tmp_path) == [{x: y for x, (_, y) in WRITTEN.items()} | {"at/x": [1, 1]}]


def test_arrays_of_ragged_lengths_keep_their_values_and_dtype(tmp_path):
    rng = np.random.default_rng(0)
    clips = [
        {
            "id": n,
            "audio": rng.random(5 + n, "float32"),
            "mel": rng.integers(9, size=(n + 1, 3), dtype="uint8"),
        }
        for n in range(6)
    ]
    manifest = beam_tfrec.write([*clips, {"id": 6}], tmp_path, direct_num_workers=1)
    assert manifest["features"]["audio"] == {"type": "float", "list": True}
    assert (manifest["features"]["mel"]["dtype"], manifest["features"]["mel"]["shape"]) == (
        "uint8",
        [None, 3],
    )
    for clip, found in zip(
        clips, sorted(beam_tfrec.Records(tmp_path), key=lambda x: x["id"]), strict=False
    ):
        assert all(np.array_equal(clip[key], found[key]) for key in clip)


def encoded(*runs):
    options = parse_options(None, {})
    examined = [examine(rows_of(dicts, "items"), options) for dicts in runs]
    features = feature_types({x for rows in examined for x in rows.kinds}, options, [])
    return features, [
        x for rows in examined for x in encode_rows(rows, features, options)[0].to_pylist()
    ]


VALUES = [None, True, 3, 10**12, 2**70, 0.5, "7", NOON, [], [1, 2], [0.5], ["a"], {"k": 1}]
VALUES += [[[1, 2]], [[1], [2, 3]], np.float32(0.1), np.arange(3), np.ones(2, "float32")]
VALUES += [np.eye(2, dtype="uint8"), np.ones((1, 2), "float32"), np.ones((0, 4)), np.eye(2) > 0]
VALUES += [np.ones((1, 1, 2), "int16"), b"\xff", [b"a"]]


def test_runs_change_no_type_and_no_byte():
    for first, second in itertools.combinations(VALUES, 2):
        rows = [{"id": 1, "x": first}, {}, {"x": second}]
        try:
            whole = encoded(rows)
        except UnfitValueError as error:
            assert "bytes cannot be stored in nested lists" in str(error)
        else:
            assert whole == encoded(*([row] for row in rows)), (first, second)


def endless():
    values = []
    values.append(values)
    return values


@pytest.mark.parametrize(
    "value",
    [{1, 2}, 1j, np.ones(2, complex), object(), "\ud800", {1: 2}, [[b"a"]], endless()],
    ids=range(8),
)
def test_a_value_that_cannot_be_stored_names_its_row_and_key(value):
    with pytest.raises(UnfitValueError, match="in 'x', ") as caught:
        rows_of([{"x": 1}, {}, {"id": 2, "x": value}, {"x": value}], "items")
    assert caught.value.row == 2


def test_write_shows_the_item(tmp_path):
    with pytest.raises(DatasetError, match=r"The item \{'x': \{1\}\} cannot be stored.*type set"):
        beam_tfrec.write([{"x": 1}, {"x": {1}}], tmp_path)
