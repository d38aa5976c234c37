"""Tables: CSV, JSON Lines, Parquet and NumPy .npz."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import chain
from urllib.parse import unquote

import pyarrow as pa
from msgspec.structs import replace

from beam_tfrec import storage
from beam_tfrec.errors import DatasetError
from beam_tfrec.findings import finding
from beam_tfrec.formats.shared import names
from beam_tfrec.formats.shared.base import Format, Round
from beam_tfrec.formats.shared.listing import Tree
from beam_tfrec.formats.table import table_text
from beam_tfrec.formats.table.table_csv import csv_rows
from beam_tfrec.formats.table.table_header import distinct_names
from beam_tfrec.formats.table.table_npz import npz_batches
from beam_tfrec.formats.table.table_total import without_total
from beam_tfrec.model import File, Finding, Item, Rows, Work
from beam_tfrec.splits import split_of_file
from beam_tfrec.tables import json_rows, kinds
from beam_tfrec.tables.chunk import Chunk, Faults, pack, spans, unpack
from beam_tfrec.tables.columns import Named, plain_columns
from beam_tfrec.wording import printable

_TABLE = re.compile(r"(?i).*\.((csv|tsv|tab|jsonl|ndjson)(\.gz)?|parquet|parq|pq|npz)")
# Beside a table these are usually its description, so they are read only where there is none.
_PERHAPS = re.compile(r"(?i).*\.(json|data)(\.gz)?")
_IF_NAMED = re.compile(r"(?i)([^.]*|.*\.(txt|dat))(\.gz)?")
_PARTITION = re.compile(r"([^/=]+)=([^/]*)/")
_NO_PARTITION = "__HIVE_DEFAULT_PARTITION__"
_PARQUET_ROWS = 8192  # at a time, since a dictionary hides how large its rows are


def _chunk(columns: Iterable[Named], count: int, faults: Faults, source: str) -> Chunk:
    chunk = Chunk({}, count, faults=faults)
    for name, column, role in columns:
        if chunk.columns.setdefault(name, column) is not column:
            raise DatasetError(f"{source} has two fields that are both '{printable(name)}'.")
        if role:
            chunk.roles[name] = role
    return chunk


def _typed(batch: pa.RecordBatch, source: str) -> Iterator[Chunk]:
    for start, count in spans(batch.num_rows, batch.nbytes):
        columns = map(plain_columns, batch.schema.names, batch.slice(start, count).columns)
        yield _chunk(chain.from_iterable(columns), count, {}, source)


def _parquet_rows(file: File) -> Iterator[Chunk | Finding]:
    import pyarrow.parquet

    try:
        with storage.open(file) as stream:
            table = pyarrow.parquet.ParquetFile(
                stream, buffer_size=1 << 20, pre_buffer=False, page_checksum_verification=True
            )
            unique, findings = distinct_names(table.schema_arrow.names, file.name)
            yield from findings
            for group in range(table.num_row_groups):
                about = table.metadata.row_group(group)
                _, rows = next(spans(about.num_rows, about.total_byte_size), (0, 1))
                for batch in table.iter_batches(
                    min(rows, _PARQUET_ROWS), [group], use_threads=False
                ):
                    batch.validate(full=True)
                    yield from _typed(batch.rename_columns(unique), file.name)
    except (pa.ArrowException, OSError, UnicodeError) as error:
        if isinstance(error, OSError) and error.errno:
            raise  # a failure of storage, and no fault of the data
        reason = printable(str(error).strip().rstrip("."), 200)
        raise DatasetError(f"{file.name} cannot be read as Parquet: {reason}.") from None


def _csv_again(file: File) -> Iterator[Chunk | Finding]:
    blocks = table_text.blocks(file)
    return csv_rows(next(blocks).text, blocks, file.name)


def _text_rows(file: File) -> Iterator[Chunk | Finding]:
    blocks = table_text.blocks(file)
    if (first := next(blocks, None)) is None:
        return
    start = first.text[:4096].lstrip()
    if re.match(r"<[?!]|<\w+[^>]*>\s*<", start):
        raise DatasetError(f"{file.name} is XML or HTML. Pascal VOC XML is for pipelines.voc.")
    if start.startswith("version https://git-lfs"):
        raise DatasetError(f"{file.name} is a Git LFS pointer: fetch it with `git lfs pull`.")
    if re.match(r'\[?\s*\{\s*"', start) or re.search(r"(?i)\.(nd)?jsonl?(\.gz)?$", file.name):
        yield from table_text.json_lines(chain([first], blocks), file.name)
    else:
        rows = csv_rows(first.text, blocks, file.name)
        yield from without_total(rows, lambda: _csv_again(file), file.name)


def _read(file: File) -> Iterator[tuple[str | None, Chunk] | Finding]:
    """Runs of rows, each with its split if the file itself says which."""
    suffix, magic = names.suffix(file.name), storage.read(file, 0, 4)
    if suffix == "npz":
        for found in npz_batches(file):
            if isinstance(found, Finding):
                yield found
            else:
                yield from ((found[0], chunk) for chunk in _typed(found[1], file.name))
        return
    if magic == b"PK\3\4":
        raise DatasetError(
            f"{file.name} is a workbook or an archive: save it as CSV, or unpack it."
        )
    is_parquet = magic == b"PAR1" or suffix in ("parquet", "parq", "pq")
    for item in _parquet_rows(file) if is_parquet else _text_rows(file):
        yield item if isinstance(item, Finding) else (None, item)


def _add_partitions(chunk: Chunk, source: str) -> None:
    """Spark and Arrow keep a column in folders' names, as `year=2024`, and not in the files."""
    for name, value in (map(unquote, pair) for pair in _PARTITION.findall(source)):
        if name not in chunk.columns:
            cell = pa.scalar(None if value in ("", _NO_PARTITION) else value, pa.string())
            chunk.columns[name] = pa.repeat(cell, chunk.count - len(chunk.faults))
            chunk.roles[name] = "cells"


def _examine(items: list[Item], layout: Format) -> Iterator[Item]:
    """The work on each chunk that needs no other, and so runs on every core."""
    schema = layout.options.schema or {}
    for item in items:
        if not isinstance(item, Rows):
            yield item
            continue
        chunk = unpack(item.data)
        if "lines" in chunk.roles.values():
            columns, faults = json_rows.decoded(chunk, schema, item.source)
            chunk = _chunk(columns, chunk.count, faults, item.source)
        _add_partitions(chunk, item.source)
        chunk = kinds.settled(chunk, schema, item.first)
        yield replace(item, data=pack(chunk), kinds=kinds.evidence(chunk, item.source, item.first))


class Table(Format):
    looks_for = "rows in .csv, .tsv, .jsonl, .parquet or .npz files"
    annotation_names = re.compile(".*")
    side_names = re.compile("(?!)")
    rounds = (Round(None, _examine),)

    def recognise(self, tree: Tree) -> Iterator[Item]:
        patterns = [_TABLE, _PERHAPS]
        if not storage.is_folder(self.options.input or ""):
            patterns.append(_IF_NAMED)
        candidates = (
            [x for x in tree.annotations if pattern.fullmatch(names.base_name(x.name))]
            for pattern in patterns
        )
        files = next(filter(None, candidates), [])
        has_train = any(split_of_file(file.name) in ("train", "trainval") for file in files)
        for file in files:
            # Such as sample_submission.csv, whose columns should not become the dataset's.
            if has_train and not split_of_file(file.name):
                yield finding("table_ignored", file.name, "Its name has no split, as others' have")
            else:
                yield Work(file)

    def parse(self, file: File) -> Iterator[Item]:
        rows = Counter[str]()
        for found in _read(file):
            if isinstance(found, Finding):
                yield found
            elif (chunk := found[1]).count:
                split = found[0] or split_of_file(file.name) or ""
                yield Rows(file.name, split, rows[split], chunk.count, pack(chunk), ())
                rows[split] += chunk.count
        if not rows:
            yield finding("table_empty", file.name, "It has no rows")
