"""Tables: CSV, JSON Lines, Parquet and NumPy .npz."""

import re
from collections import Counter
from collections.abc import Iterator
from itertools import chain

import pyarrow as pa

from beam_tfrec import storage
from beam_tfrec.errors import DatasetError
from beam_tfrec.findings import finding
from beam_tfrec.formats.shared import names
from beam_tfrec.formats.shared.format import Format, Role
from beam_tfrec.formats.shared.tree import Tree
from beam_tfrec.formats.table import text
from beam_tfrec.formats.table.csv import csv_rows
from beam_tfrec.formats.table.header import distinct_names
from beam_tfrec.formats.table.npz import npz_batches
from beam_tfrec.formats.table.total import without_total
from beam_tfrec.layout import Layout, Reading
from beam_tfrec.model import File, Finding, Item, Rows
from beam_tfrec.options import Options
from beam_tfrec.splits import split_of_file
from beam_tfrec.tables.chunk import Chunk, from_columns, pack, spans
from beam_tfrec.tables.columns import plain_columns
from beam_tfrec.wording import printable

_TABLE = re.compile(r"(?i).*\.((csv|tsv|tab|jsonl|ndjson)(\.gz)?|parquet|parq|pq|npz)")
# Beside a table these are usually its description, so they are read only where there is none.
_PERHAPS = re.compile(r"(?i).*\.(json|data)(\.gz)?")
_IF_NAMED = re.compile(r"(?i)([^.]*|.*\.(txt|dat))(\.gz)?")
_PARQUET_ROWS = 8192  # at a time, since a dictionary hides how large its rows are


def _typed(batch: pa.RecordBatch, source: str) -> Iterator[Chunk]:
    for start, count in spans(batch.num_rows, batch.nbytes):
        columns = map(plain_columns, batch.schema.names, batch.slice(start, count).columns)
        yield from_columns(chain.from_iterable(columns), count, {}, source)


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
    blocks = text.blocks(file)
    return csv_rows(next(blocks).text, blocks, file.name)


def _text_rows(file: File) -> Iterator[Chunk | Finding]:
    blocks = text.blocks(file)
    if (first := next(blocks, None)) is None:
        return
    start = first.text[:4096].lstrip()
    if re.match(r"<[?!]|<\w+[^>]*>\s*<", start):
        raise DatasetError(f"{file.name} is XML or HTML. Pascal VOC XML is for pipelines.voc.")
    if start.startswith("version https://git-lfs"):
        raise DatasetError(f"{file.name} is a Git LFS pointer: fetch it with `git lfs pull`.")
    if re.match(r'\[?\s*\{\s*"', start) or re.search(r"(?i)\.(nd)?jsonl?(\.gz)?$", file.name):
        yield from text.json_lines(chain([first], blocks), file.name)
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


class TableLayout(Layout, frozen=True, kw_only=True, tag="table"):
    pass


class Table(Format[TableLayout]):
    layout_type, task = TableLayout, "table"
    kinds = ("csv", "tsv", "tab", "jsonl", "ndjson", "parquet", "parq", "pq", "npz", "json", "data")
    looks_for = "rows in .csv, .tsv, .jsonl, .parquet or .npz files"

    @classmethod
    def detect(cls, tree: Tree, options: Options) -> list[Reading]:
        patterns = [_TABLE, *[_PERHAPS, _IF_NAMED] * bool(options.format)]
        every = tree.files(*cls.kinds) + tree.input.named
        candidates = ([x for x in every if y.fullmatch(names.base_name(x.name))] for y in patterns)
        found = {x.name: split_of_file(x.name) for x in next(filter(None, candidates), [])}
        rest = None if {"train", "trainval"} & set(found.values()) else "train"
        splits: dict[str, list[str]] = {}
        for name, own in found.items():
            if split := own or rest:
                splits.setdefault(split, []).append(name)
        return [Reading(TableLayout(splits=splits))] if splits else []

    def role(self, file: File, kind: str) -> Role | None:
        return "annotation" if file.name in self.splits else None

    def parse(self, file: File) -> Iterator[Item]:
        rows = Counter[str]()
        for found in _read(file):
            if isinstance(found, Finding):
                yield found
            elif (chunk := found[1]).count:
                split = found[0] or (self.splits.get(file.name) or ("",))[0]
                yield Rows(file.name, split, rows[split], chunk.count, pack(chunk), ())
                rows[split] += chunk.count
        if not rows:
            yield finding("table_empty", file.name, "It has no rows")
