"""The work on a run of rows that needs no other, and so is done on every core."""

import pickle
import re
from collections.abc import Iterator
from urllib.parse import unquote

import pyarrow as pa

from beam_tfrec.errors import DatasetError
from beam_tfrec.model import Rows
from beam_tfrec.options import Options
from beam_tfrec.tables import json_rows, kinds
from beam_tfrec.tables.chunk import Chunk, gathered, pack, unpack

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


def _add_file(chunk: Chunk, source: str, name: str) -> None:
    if name in chunk.columns:
        raise DatasetError(f"--file_column={name}: {source} has such a column. Give another name.")
    chunk.columns[name] = pa.repeat(source, chunk.count - len(chunk.faults))


def examined(rows: Rows, options: Options) -> Iterator[Rows]:
    """The rows, read and decoded, with their unfit values rejected, and with their `kinds`."""
    schema, source, first = options.schema or {}, rows.source, rows.first
    chunks = pickle.loads(rows.unread)() if rows.unread else [unpack(rows.data)]
    for given in gathered(json_rows.decoded(x, schema, source) for x in chunks):
        _add_partitions(given, source)
        if file_column := options.file_column or rows.file_column:
            _add_file(given, source, file_column)
        chunk = kinds.settled(given, schema, first)
        evidence = kinds.evidence(chunk, source, first)
        yield Rows(source, rows.split, first, chunk.count, pack(chunk), evidence)
        first += chunk.count
    if first != rows.first + rows.count:
        raise DatasetError(f"{source} changed while it was read.")


def examine(rows: Rows, options: Options) -> Rows:
    """Of rows that hold their data."""
    return next(examined(rows, options))
