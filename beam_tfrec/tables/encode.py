"""A chunk's rows as serialized Examples of the dataset's types."""

from collections.abc import Mapping

import numpy as np
import pyarrow as pa

from beam_tfrec.findings import finding
from beam_tfrec.model import Finding, Rows
from beam_tfrec.options import Options
from beam_tfrec.tables import cells, columns, numbers, tensors, wire
from beam_tfrec.tables.chunk import unpack
from beam_tfrec.tables.schema import Feature

_CONVERTERS = {"int64": numbers.integers, "float": numbers.floats, "bytes": columns.as_text}


def _entries(key: str, column: pa.Array, feature: Feature) -> list[pa.Array]:
    if column.null_count == len(column):
        column = pa.nulls(len(column))
    elif "dtype" in feature:
        column = tensors.serialize(column, feature["dtype"])
    elif columns.is_list(column.type) and not feature["list"]:
        column = columns.as_text(column)
    elif "thousands" in feature and pa.types.is_string(column.type):
        column = cells.as_thousands(column, feature["thousands"])
    values, offsets = _CONVERTERS[feature["type"]](columns.leaves(column)), columns.offsets(column)
    if values.null_count:
        kept_before = np.concatenate(([0], np.cumsum(np.asarray(values.is_valid()))))
        values, offsets = values.drop_null(), kept_before[offsets]
    return wire.entries(key, feature["type"], values, offsets)


def encode_rows(
    rows: Rows, features: Mapping[str, Feature], options: Options
) -> tuple[pa.Array, list[Finding]]:
    """Each row's record, or null if it is rejected; and a finding for each null, in order."""
    chunk, renames = unpack(rows.data), options.rename_keys or {}
    records = pa.array([], pa.large_binary())
    if count := chunk.count - len(chunk.faults):
        keys = sorted((renames.get(name, name), name) for name in features)
        absent = pa.nulls(count)
        entries = (_entries(key, chunk.columns.get(x, absent), features[x]) for key, x in keys)
        records = wire.examples(entries)
    if chunk.faults:
        rejected = np.isin(np.arange(chunk.count), list(chunk.faults))
        records = records.take(pa.array(np.cumsum(~rejected) - 1, mask=rejected))
    faults = (chunk.faults[place] for place in sorted(chunk.faults))
    return records, [finding(code, rows.source, detail) for code, detail in faults]
