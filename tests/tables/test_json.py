import json
import math

import pytest
from hypothesis import given, reject, settings
from hypothesis import strategies as st

from beam_tfrec.errors import DatasetError, QuestionError
from beam_tfrec.tables import chunk
from tests.tables.conftest import read, read_json

OPTIONAL = {"list": False, "optional": True}


@pytest.mark.parametrize(
    ("values", "feature", "written", "codes"),
    [
        ([True, None], {"type": "int64", **OPTIONAL}, [[1], []], []),
        ([2**63 - 1], {"type": "int64"}, [[2**63 - 1]], []),
        ([1, 0.5], {"type": "float"}, [[1], [0.5]], []),
        ([2**60 + 1, 0.5], {"type": "float"}, [[2**60], [0.5]], ["column_narrowed"]),
        (["12", "", "2024-01-02T03:04"], {}, [[b"12"], [b""], [b"2024-01-02T03:04"]], []),
        ([1, 2**64], {}, [[b"1"], [b"18446744073709551616"]], ["column_as_text"]),
        ([1, "a", True], {}, [[b"1"], [b"a"], [b"true"]], ["column_as_text"]),
        ([1.0, "a"], {}, [[b"1"], [b"a"]], ["column_as_text"]),
        ([[1, 2], [3, 4]], {"type": "int64", "list": True, "length": 2}, [[1, 2], [3, 4]], []),
        ([[1, 2], None], {"type": "int64", "list": True}, [[1, 2], []], []),
        ([["a", "b"], "c", []], {"list": True}, [[b"a", b"b"], [b"c"], []], []),
        ([[[1], [2, 3]], [4]], {}, [[b"[[1],[2,3]]"], [b"[4]"]], ["column_as_json"]),
        ([[{"é": 1}], []], {}, [['[{"é":1}]'.encode()], [b"[]"]], ["column_as_json"]),
        ([[[True, 0.5]]], {}, [[b"[[true,0.5]]"]], ["column_as_json"]),
        ([[1, None], [2]], {"type": "int64", "list": True, "length": 1}, [[2]], ["value_unfit"]),
    ],
)
def test_types(values, feature, written, codes, any_chunks):
    result = read_json(*({"x": value} for value in values))
    assert result.features == {"x": {"type": "bytes", "list": False} | feature}
    assert (result.column("x"), result.codes) == (written, codes)


def test_objects_become_columns(any_chunks):
    result = read_json({"a": {"b": 1, "c": {"d": "x"}}}, {"a": None, "e": 2})
    assert list(result.features) == ["a/b", "a/c/d", "e"] and not result.issues
    assert all(feature["optional"] for feature in result.features.values())
    assert (result.column("a/c/d"), result.column("e")) == ([[b"x"], []], [[], [2]])


def test_nested_lists_become_tensors(any_chunks):
    import tensorflow as tf

    values = [[[1, 2], [3, 4]], [[0.1, 6]], []]
    result = read_json(*({"x": value} for value in values))
    tensor = {"type": "bytes", "dtype": "float64", "shape": [None, 2]}
    assert result.features["x"] == tensor | OPTIONAL
    *protos, nothing = result.column("x")
    assert [tf.io.parse_tensor(x, "float64").numpy().tolist() for [x] in protos] == values[:2]
    assert nothing == []


def test_schema(any_chunks):
    rows = [{"a": "5", "b": {"k": 1}, "c": [[1, 2], [3]], "d": 0.1}, {"a": 6.0, "d": 2}]
    result = read_json(*rows, schema="a=int64,b=bytes,c=float,d=bytes")
    expected = [[5], [6]], [[b'{"k":1}'], []], [[1, 2, 3], []], [[b"0.1"], [b"2"]]
    assert tuple(map(result.column, "abcd")) == expected and not result.issues


def test_pythons_nan_is_kept():
    [[first], [second]] = read_json({"x": math.nan}, {"x": math.inf}).column("x")
    assert math.isnan(first) and second == math.inf


@pytest.mark.parametrize(
    "line", ['{"x": 2', "[2]", '{"x": 1e999}', '{"x": "\\ud800"}', '{"x":' + "[" * 100_000], ids=len
)
def test_a_bad_line_is_rejected_by_number(line, any_chunks):
    result = read(f'\ufeff{{"x": 1}}\r\n\r\n{line}\r\n{{"x": 3}}', "t.jsonl")
    assert result.column("x") == [[1], [3]]
    assert result.codes == ["row_malformed"] and "Line 3 is not a JSON object" in result.messages


@pytest.mark.parametrize("indent", [None, 2])
@pytest.mark.parametrize(
    "document", [{"images": [], "annotations": [], "categories": []}, [{"a": 1}]]
)
def test_a_json_document_is_not_json_lines(document, indent):
    with pytest.raises(DatasetError, match=r"one object a line.*pipelines.coco"):
        read(json.dumps(document, indent=indent), "t.json")


def test_keys_that_are_data_are_refused():
    with pytest.raises(DatasetError, match="--schema=counts=bytes"):
        read_json(*({"counts": {f"word{n}": 1}} for n in range(5000)))


def test_two_fields_of_one_name_are_refused():
    with pytest.raises(DatasetError, match="both 'a/b'"):
        read_json({"a/b": 1, "a": {"b": 2}})


SCALARS = st.booleans() | st.integers() | st.floats() | st.sampled_from(["", "7", "NA"])
VALUES = st.recursive(
    SCALARS,
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.just("k"), inner),
    max_leaves=4,
)


@settings(max_examples=150)
@given(st.lists(st.none() | VALUES, min_size=1, max_size=3))
def test_chunks_change_no_type(values):
    rows = [{"id": 1, "x": value} for value in values]
    try:
        whole = read_json(*rows)
    except QuestionError:
        reject()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(chunk, "CHUNK_BYTES", 1)
        single = read_json(*rows)
    assert whole.features == single.features
    assert all(whole.records) and all(single.records)
