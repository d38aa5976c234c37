"""A chunk's rows as serialized Examples of the dataset's types."""

from collections.abc import Callable, Mapping

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from beam_tfrec.errors import DatasetError
from beam_tfrec.findings import finding
from beam_tfrec.model import Finding, Rows
from beam_tfrec.options import Options
from beam_tfrec.tables import cells, columns, examples, numbers, tensors
from beam_tfrec.tables.chunk import UNITS_A_SECOND, Chunk, unpack
from beam_tfrec.tables.pieces import Even, Piece
from beam_tfrec.tables.schema import Feature
from beam_tfrec.wording import printable

# Is shown a key, its values as they are stored, and where each row starts among them.
Watcher = Callable[[str, pa.Array, NDArray[np.int64]], None]
_CONVERTERS = {"int64": numbers.integers, "float": numbers.floats, "bytes": columns.as_text}


def _column(chunk: Chunk, name: str, feature: Feature, source: str) -> pa.Array:
    """With its durations in the feature's unit, and no mark in its thousands."""
    column, role = chunk.columns[name], chunk.roles.get(name)
    if role in UNITS_A_SECOND and role != feature.get("unit", role):
        try:
            return columns.scaled(column, UNITS_A_SECOND[feature["unit"]] // UNITS_A_SECOND[role])
        except pa.ArrowInvalid:
            detail = f"'{printable(name)}' has a duration that int64 cannot hold"
            raise DatasetError(f"{source}: {detail} in {feature['unit']}.") from None
    if role and feature["type"] != "bytes":
        return cells.as_thousands(column, chunk.thousands or feature.get("thousands"))
    return column


def _entries(key: str, column: pa.Array, feature: Feature, watch: Watcher) -> list[Piece | Even]:
    if column.null_count == len(column):
        column = pa.nulls(len(column))
    elif "dtype" in feature:
        column = tensors.serialize(column, feature["dtype"])
    elif columns.is_list(column.type) and not feature["list"]:
        column = columns.as_text(column)
    else:
        column = columns.flattened(column)  # arrays with no rows are empty lists
    values, offsets = _CONVERTERS[feature["type"]](columns.leaves(column)), columns.offsets(column)
    if values.null_count:
        kept_before = np.concatenate(([0], np.cumsum(np.asarray(values.is_valid()))))
        values, offsets = values.drop_null(), kept_before[offsets]
    watch(key, values, offsets)
    return examples.entries(key, feature["type"], values, offsets)


def encode_rows(
    rows: Rows, features: Mapping[str, Feature], options: Options, watch: Watcher = lambda *_: None
) -> tuple[pa.Array, list[Finding]]:
    """Each row's record, or null if it is rejected; and a finding for each null, in order."""
    chunk, renames = unpack(rows.data), options.rename_keys or {}
    records = pa.array([], pa.large_binary())
    if count := chunk.count - len(chunk.faults):
        keys = sorted((renames.get(name, name), name) for name in features)
        own = {
            x: _column(chunk, x, features[x], rows.source) for x in features if x in chunk.columns
        }
        absent = pa.nulls(count)
        entries = (
            _entries(key, own.get(name, absent), features[name], watch) for key, name in keys
        )
        records = examples.assembled(entries, count)
    if chunk.faults:
        rejected = np.isin(np.arange(chunk.count), list(chunk.faults))
        records = records.take(pa.array(np.cumsum(~rejected) - 1, mask=rejected))
    faults = (chunk.faults[place] for place in sorted(chunk.faults))
    return records, [finding(code, rows.source, detail) for code, detail in faults]
