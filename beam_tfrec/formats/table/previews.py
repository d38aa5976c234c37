"""What the start of each file shows: its columns, and how it is written."""

import contextlib
import io
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import NamedTuple

from beam_tfrec import storage
from beam_tfrec.errors import DatasetError
from beam_tfrec.formats.shared import names
from beam_tfrec.formats.table import text
from beam_tfrec.formats.table.dialects import Doubt, guess_dialect
from beam_tfrec.formats.table.heading import filled_rows, read_heading
from beam_tfrec.formats.table.json_lines import is_json_lines
from beam_tfrec.formats.table.layout import Dialect
from beam_tfrec.formats.table.likeness import Values, are_other_columns, values_of
from beam_tfrec.formats.table.npz import npz_shapes
from beam_tfrec.formats.table.parquet import parquet_shape
from beam_tfrec.formats.table.reading import container
from beam_tfrec.formats.table.splits import plain_split, subject
from beam_tfrec.model import File
from beam_tfrec.options import Options
from beam_tfrec.tables import json_rows
from beam_tfrec.threads import map_ahead

_HEAD_BYTES = 1 << 18
_JSON_LINES = _LINES_COMPARED = 200
_EXAMINED = 32  # of many files whose names are alike
_TEXT = ("csv", "tsv", "tab", "data", "txt", "dat", "")


class Preview(NamedTuple):
    file: File
    columns: tuple[str, ...] = ()  # none if it is empty, or was not looked at
    rows: int = 0  # about how many
    dialect: Dialect | None = None
    is_json: bool = False  # and so its rows need not have the same keys
    split: str | None = None  # that these arrays of an .npz are named for
    doubt: Doubt | None = None
    error: DatasetError | None = None  # to be raised if the file is read
    lines: frozenset[int] = frozenset()  # the hashes of its first few
    values: tuple[Values | None, ...] = ()  # of each column, if it has no heading

    @property
    def name(self) -> str:
        return self.file.name

    def has_columns_of(self, other: "Preview") -> bool:
        may_differ = self.is_json or other.is_json
        return (may_differ or set(self.columns) == set(other.columns)) and self.is_related_to(other)

    def is_related_to(self, other: "Preview") -> bool:
        """As a test table is to one with the target too. Numbered columns would not line up."""
        own, others = set(self.columns), set(other.columns)
        if self.values or other.values:
            may_drift = subject(self.name) == subject(other.name)
            return own == others and not are_other_columns(
                self.values, other.values, may_drift=may_drift
            )
        return own <= others or 2 * len(own & others) >= min(len(own), len(others))


def head_text(file: File) -> str:
    with contextlib.closing(text.blocks(file, _HEAD_BYTES)) as blocks:
        return next(blocks, text.Block(1, b"")).text


def _json_keys(head: str) -> tuple[str, ...]:
    keys: set[str] = set()
    for line in islice(filter(str.strip, io.StringIO(head, newline="")), _JSON_LINES):
        with contextlib.suppress(ValueError):
            keys.update(json_rows.decode(line))
    return tuple(sorted(keys))


def _of_text(file: File, like: Preview | None, options: Options) -> Preview:
    head = head_text(file)
    rows = (head.count("\n") + 1) * max(1, file.size // max(1, len(head)))
    lines = frozenset(() if like else map(hash, head.splitlines()[:_LINES_COMPARED]))
    if is_json_lines(head, file.name):
        return Preview(file, _json_keys(head), rows, is_json=True, lines=lines)
    if like and like.dialect and like.dialect.header:
        with contextlib.suppress(DatasetError):
            if tuple(read_heading(head, like.dialect, file.name).names) == like.columns:
                return like._replace(file=file, rows=rows, lines=lines)
    if not (guess := guess_dialect(head, file.name, options)):
        return Preview(file)
    dialect, doubt = guess
    heading = read_heading(head, dialect, file.name)
    body = (x.cells for x in filled_rows(head, dialect) if x.line >= heading.first_row)
    values = () if dialect.header else values_of(list(islice(body, _LINES_COMPARED)), dialect.width)
    return Preview(
        file, tuple(heading.names), rows, dialect, doubt=doubt, lines=lines, values=values
    )


def _previews(file: File, like: Preview | None, options: Options) -> list[Preview]:
    try:
        if (kind := container(file)) == "text":
            return [_of_text(file, like, options)]
        shapes = npz_shapes(file) if kind == "npz" else {None: parquet_shape(file)}
    except DatasetError as error:
        return [Preview(file, error=error)]
    found = [Preview(file, tuple(x), rows, split=split) for split, (x, rows) in shapes.items()]
    return found or [Preview(file)]


def _alike(files: Sequence[File]) -> Iterator[list[File]]:
    """Files whose names differ in little but numbers, as the parts of one table do."""
    groups = defaultdict(list)
    for file in files:
        groups[names.kind_of(file.name), plain_split(file.name), subject(file.name)].append(file)
    return iter(groups.values())


def previews(files: Sequence[File], options: Options) -> list[Preview]:
    """Of many files that are alike, a few are examined. The others' headings are only compared."""
    threads = storage.backend(files[0].path).in_flight if files else 1
    groups = list(_alike(files))
    few = [file for group in groups for file in group[:: -(-len(group) // _EXAMINED)]]
    looked = map_ahead(lambda file: _previews(file, None, options), few, threads)
    examined = dict(zip(few, looked, strict=True))

    def compare(pair: tuple[File, Preview]) -> list[Preview]:
        file, like = pair
        if names.kind_of(file.name) in (*_TEXT, "npz"):
            return _previews(file, like, options)
        return [like._replace(file=file, error=None)]

    rest = ((x, examined[group[0]][0]) for group in groups for x in group if x not in examined)
    found = (x for own in (*examined.values(), *map_ahead(compare, rest, threads)) for x in own)
    return sorted(found, key=lambda preview: preview.name)
