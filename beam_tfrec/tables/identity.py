"""What tells one row from another, for dividing a split. These hashes may never change.

A row's id is a sum over its values, so one that is missing counts as a column that is not there.
Each value is hashed with its column's position, or the rows 0,1 and 1,0 would be one. In JSON and
in dicts, which have no positions, its key stands for that.
"""

import contextlib
import json
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

import google_crc32c
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from msgspec.structs import replace
from numpy.typing import NDArray
from pyarrow import types

from beam_tfrec.model import Rows
from beam_tfrec.tables import cells, columns, numbers
from beam_tfrec.tables.bundles import checksums
from beam_tfrec.tables.chunk import UNITS_A_SECOND, Chunk, Role, pack, unpack
from beam_tfrec.tables.values import scalars

Hashes = NDArray[np.uint64]  # 0 for a missing value
_ODD = np.uint64(0x9E3779B97F4A7C15)


def _mixed(values: Any) -> Any:
    """MurmurHash3's finalizer."""
    for factor in (0xFF51AFD7ED558CCD, 0xC4CEB9FE1A85EC53):
        values = (values ^ (values >> np.uint64(33))) * np.uint64(factor)
    return values ^ (values >> np.uint64(33))


def _of_numbers(doubles: pa.Array, divisor: int = 1) -> Hashes:
    values = doubles.to_numpy(zero_copy_only=False) / divisor + 0.0  # -0.0 is 0.0
    return np.where(np.isnan(values), np.uint64(0), ~values.view(np.uint64))


def _of_texts(values: pa.Array, thousands: str | None) -> Hashes:
    """Text that spells a number is that number, since --schema or other rows may make it one."""
    if types.is_string(values.type) and not thousands and cells.are_plain_numbers(values):
        return _of_numbers(numbers.doubles(values))
    encoded = values.cast(pa.binary()).fill_null(b"").dictionary_encode()
    distinct = encoded.dictionary
    hashes = checksums(distinct).astype(np.uint64) + np.uint64(1)
    # Only a number's characters, and so UTF-8, or a word for a boolean or for no value.
    like_number = r"^(?:[ -~\t]|\xc2\xa0|\xe2\x88\x92|\xe2\x80[\x99\xaf])*$"
    short = np.flatnonzero(pc.match_substring_regex(distinct, like_number))
    texts = cells.as_thousands(distinct.take(short).cast(pa.string()), thousands)
    texts = cells.as_thousands(texts, ",")
    numeric = cells.are_numbers(texts, decimal_comma=True)
    hashes[short[np.asarray(numeric)]] = _of_numbers(numbers.doubles(texts.filter(numeric)))
    return np.asarray(hashes[encoded.indices.to_numpy()])


def _sums(
    values: pa.Array,
    bounds: NDArray[np.int64],
    column: str,
    role: Role | None = None,
    thousands: str | None = None,
) -> Hashes:
    """For each row, whose values lie between two of the bounds."""
    if types.is_string(values.type) or types.is_binary(values.type):
        hashes = _of_texts(values, thousands)
    else:
        hashes = _of_numbers(numbers.doubles(values), UNITS_A_SECOND.get(role or "", 1))
    indexes = np.arange(len(hashes)) - np.repeat(bounds[:-1], np.diff(bounds))
    salts = (indexes.astype(np.uint64) << np.uint64(32)) + np.uint64(
        google_crc32c.value(column.encode())
    )
    terms = _mixed(_mixed(hashes) + salts * _ODD) * (hashes != 0)
    running = np.concatenate((np.zeros(1, np.uint64), np.cumsum(terms, dtype=np.uint64)))
    return np.diff(running[bounds])


def _leaves(value: Any, path: str) -> Iterator[tuple[str, Any]]:
    if isinstance(value, dict):
        for key, item in value.items():
            yield from _leaves(item, f"{path}/{key}")
    elif isinstance(value, list):
        for item in value:
            yield from _leaves(item, path)
    else:
        yield path, value


def _of_nested(values: list[Any], column: str) -> Hashes:
    """As if each field were a column, and each list were flat, as they may be in another run."""
    by_path: dict[str, list[tuple[int, Any]]] = defaultdict(list)
    for row, value in enumerate(values):
        for path, leaf in _leaves(value, column):
            by_path[path].append((row, leaf))
    sums = np.zeros(len(values), np.uint64)
    for path, found in by_path.items():
        rows, leaves = zip(*found, strict=True)
        sums += _sums(scalars(list(leaves))[0], np.searchsorted(rows, range(len(sums) + 1)), path)
    return sums


def _from_json(text: str | None) -> Any:
    with contextlib.suppress(ValueError):
        if text and text[0] in "[{":
            return json.loads(text)
    return text


def _of_column(chunk: Chunk, name: str, position: int) -> Hashes:
    column, role = columns.flattened(chunk.columns[name]), chunk.roles.get(name)
    key, values = name if chunk.is_keyed else str(position), columns.leaves(column)
    if role == "nested":
        return _of_nested(list(map(_from_json, column.to_pylist())), key)
    if types.is_nested(values.type):
        return _of_nested(column.to_pylist(), key)
    return _sums(values, columns.offsets(column), key, role, chunk.thousands)


def row_ids(rows: Rows) -> Hashes:
    """A number for each row, which depends on its values alone. A rejected row has its own."""
    chunk = unpack(rows.data)
    ids = np.arange(rows.first, rows.first + rows.count, dtype=np.uint64)
    sums = np.zeros(len(places := chunk.places()), np.uint64)
    for position, name in enumerate(chunk.columns):
        sums += _of_column(chunk, name, position)
    ids[places] = sums
    return ids


def separate(rows: Rows, choices: NDArray[np.int64], splits: Sequence[str]) -> Iterator[Rows]:
    """The rows of each split, given each row's index into `splits`. All keep the `kinds`."""
    chunk = unpack(rows.data)
    for number, split in enumerate(splits):
        if len(places := np.flatnonzero(choices == number)):
            yield replace(rows, split=split, count=len(places), data=pack(chunk.take(places)))
