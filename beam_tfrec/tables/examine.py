"""The work on a run of rows that needs no other, and so is done on every core."""

import re
from urllib.parse import unquote

import pyarrow as pa
from msgspec.structs import replace

from beam_tfrec.model import Rows
from beam_tfrec.options import Options
from beam_tfrec.tables import json_rows, kinds
from beam_tfrec.tables.chunk import Chunk, from_columns, pack, unpack

_PARTITION = re.compile(r"([^/=]+)=([^/]*)/")
_NO_PARTITION = "__HIVE_DEFAULT_PARTITION__"


def _add_partitions(chunk: Chunk, source: str) -> None:
    """Spark and Arrow keep a column in folders' names, as `year=2024`, and not in the files."""
    for name, value in (map(unquote, pair) for pair in _PARTITION.findall(source)):
        if name not in chunk.columns:
            cell = pa.scalar(None if value in ("", _NO_PARTITION) else value, pa.string())
            chunk.columns[name] = pa.repeat(cell, chunk.count - len(chunk.faults))
            if "," not in value:  # no program writes a number so
                chunk.roles[name] = "cells"


def examine(rows: Rows, options: Options) -> Rows:
    """The rows with their lines decoded, their unfit values rejected, and their `kinds`."""
    schema, chunk = options.schema or {}, unpack(rows.data)
    if "lines" in chunk.roles.values():
        columns, faults = json_rows.decoded(chunk, schema, rows.source)
        chunk = from_columns(columns, chunk.count, faults, rows.source)
        chunk.is_keyed = True
    _add_partitions(chunk, rows.source)
    chunk = kinds.settled(chunk, schema, rows.first)
    return replace(rows, data=pack(chunk), kinds=kinds.evidence(chunk, rows.source, rows.first))
