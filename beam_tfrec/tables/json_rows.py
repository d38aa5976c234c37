"""Lines of JSON as columns. Arrow's own reader rewrites dates, and rounds large integers."""

import contextlib
import json
import math
from collections.abc import Iterator, Mapping
from itertools import chain
from types import NoneType
from typing import Any

import msgspec
import pyarrow as pa

from beam_tfrec import limits
from beam_tfrec.errors import DatasetError
from beam_tfrec.tables import columns
from beam_tfrec.tables.chunk import Chunk, Faults, Named, Role
from beam_tfrec.wording import printable

_DEEPEST_KEY = 16
_DECODE = msgspec.json.Decoder(dict[str, Any]).decode
_ARROW_TYPES = {
    frozenset[type](): pa.null(),
    frozenset({bool}): pa.bool_(),
    frozenset({int}): pa.int64(),
    frozenset({float}): pa.float64(),
    frozenset({int, float}): pa.float64(),
    frozenset({str}): pa.string(),
}


def _finite(numeral: str) -> float:
    if math.isinf(value := float(numeral)):
        raise ValueError(f"{printable(numeral, 40)} is too large for any float")
    return value


def decode(line: str) -> dict[str, Any]:
    """One line's object, or a ValueError that says what is wrong with it."""
    try:
        try:
            return _DECODE(line)
        except msgspec.DecodeError:
            row = json.loads(line, parse_float=_finite)  # which also reads Python's NaN
            columns.to_json(row).encode()  # half of a surrogate pair is no text
    except RecursionError:
        raise ValueError("it is nested too deeply") from None
    if not isinstance(row, dict):
        raise ValueError("it is another JSON value")
    return row


def _types(values: list[Any]) -> frozenset[type]:
    return frozenset(map(type, values)) - {NoneType}


def _texts(values: list[Any]) -> pa.Array:
    texts = [x if x is None or isinstance(x, str) else columns.to_json(x) for x in values]
    # As a chunk that has only floats would spell them.
    floats = pa.array([x if type(x) is float else None for x in values], pa.float64())
    return columns.as_text(floats).fill_null(pa.array(texts, pa.string()))


def _scalars(values: list[Any], found: frozenset[type]) -> tuple[pa.Array, Role | None]:
    # Arrow refuses an integer that the type does not hold exactly.
    with contextlib.suppress(KeyError, OverflowError, pa.ArrowInvalid):
        return pa.array(values, _ARROW_TYPES[found]), None
    return _texts(values), "cells" if found <= {int, float} else "mixed"


def _flat(value: Any) -> list[Any]:
    flat = [value]
    while list in _types(flat):
        flat = [x for item in flat for x in (item if isinstance(item, list) else [item])]
    return flat


def _column(
    values: list[Any], found: frozenset[type], *, flatten: bool
) -> tuple[pa.Array, Role | None]:
    if found.isdisjoint((list, dict)):
        return _scalars(values, found)
    if flatten:
        lists = [[] if x is None else _flat(x) for x in values]
    else:
        lists = [x if isinstance(x, list) else [] if x is None else [x] for x in values]
    items = list(chain.from_iterable(lists))
    if not (found := _types(items)).isdisjoint((list, dict)):
        return _texts(values), "nested"
    leaves, role = _scalars(items, found)
    offsets = pa.array([0, *map(len, lists)], pa.int64()).to_numpy().cumsum()
    missing = pa.array([x is None for x in values])
    return pa.LargeListArray.from_arrays(offsets, leaves, mask=missing), role


def _fields(
    rows: list[dict[str, Any]], above: tuple[str, ...], schema: Mapping[str, str], source: str
) -> Iterator[Named]:
    """A column for each key. An object's own keys are columns too, unless --schema names it."""
    keys = set[str]().union(*rows)
    if len(keys) > limits.JSON_KEYS:
        where = printable("/".join(above))
        advice = f" under '{where}'. --schema={where}=bytes stores it as JSON" if above else ""
        raise DatasetError(f"{source} has more than {limits.JSON_KEYS:,} different keys{advice}.")
    for key in sorted(keys):
        path, values = (*above, key), [row.get(key) for row in rows]
        name, found = "/".join(path) or "_", _types(values)
        if name not in schema and len(path) < _DEEPEST_KEY and dict in found:
            yield from _fields([x if type(x) is dict else {} for x in values], path, schema, source)
            values, found = [None if type(x) is dict else x for x in values], found - {dict}
        yield name, *_column(values, found, flatten=schema.get(name, "bytes") != "bytes")


def decoded(chunk: Chunk, schema: Mapping[str, str], source: str) -> tuple[list[Named], Faults]:
    """The columns of a chunk of lines, and the lines that hold no object."""
    rows, faults = [], {}
    for place, line in enumerate(chunk.columns["text"].to_pylist()):
        try:
            rows.append(decode(line))
        except ValueError as error:
            reason = error.msg if isinstance(error, json.JSONDecodeError) else str(error)
            number = chunk.columns["number"][place].as_py()
            faults[place] = "row_malformed", f"Line {number} is not a JSON object: {reason}"
    return list(_fields(rows, (), schema, source)), faults
