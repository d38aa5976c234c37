"""The entries of a layout's splits that choose samples by name: lists, tables and patterns."""

import posixpath
import re
from collections.abc import Collection, Iterator, Mapping
from fnmatch import fnmatchcase
from typing import NamedTuple

import msgspec

from beam_tfrec.errors import DatasetError
from beam_tfrec.formats.shared import delimited, names, text
from beam_tfrec.formats.shared.tree import Tree
from beam_tfrec.model import File, SplitLine

_TABLE = re.compile(r"(?is)(.+\.(?:csv|tsv|json))(?::([^:]+)(?::(.*))?)?")
Columns = dict[str, list[str]]


class Rows(NamedTuple):
    """`a.csv`, `a.csv:COLUMN:VALUE` for some of its rows, or `a.json:KEY` for one of its lists."""

    path: str
    column: str | None
    value: str | None


def rows_of(entry: str) -> Rows | None:
    return Rows(*match.groups()) if (match := _TABLE.fullmatch(entry)) else None


def is_pattern(entry: str) -> bool:
    """Whether it stands for images' file names, as `test_*` does."""
    return "*" in entry and "/" not in entry


def path_of(entry: str) -> str:
    """The file or folder that has to exist."""
    return rows.path if (rows := rows_of(entry)) else "" if is_pattern(entry) else entry


def columns_of(content: str, source: str) -> Columns:
    """Under their first cells, which they keep, since these may be no heading. Or JSON's lists."""
    if names.suffix(source) != "json":
        rows = [cells for _, cells in delimited.rows(content, source)]
        heading = enumerate(rows[0] if rows else ())
        return {x: [row[i] if i < len(row) else "" for row in rows] for i, x in heading if x}
    try:
        found = msgspec.json.decode(content, type=dict[str, object])
    except (msgspec.DecodeError, RecursionError) as error:
        raise DatasetError(f"{source}: {error}.") from None
    return {key: list(map(str, x)) for key, x in found.items() if isinstance(x, list)}


def stem_of(cell: str) -> str:
    return names.stem(names.as_path(cell)).lower()


def file_column(columns: Columns, stems: set[str]) -> list[str]:
    """The cells that name images. A column of numbers may have some of their names by chance."""

    def fit(heading: str) -> tuple[bool, bool, int]:
        known = {x for x in columns[heading] if stem_of(x) in stems}
        is_titled = delimited.plain_name(heading) in delimited.FILE_COLUMNS
        return any(map(names.is_image, known)), bool(known) and is_titled, len(known)

    return columns[max(columns, key=fit)] if columns else []


def listed(rows: Rows, columns: Columns, stems: set[str]) -> set[str]:
    """The paths in these rows."""
    if rows.column is not None and rows.column not in columns:
        raise DatasetError(f"{rows.path} has no {rows.column!r}, but {', '.join(columns)}.")
    if rows.column is None:
        cells = file_column(columns, stems)
        cells = cells[not any(stem_of(x) in stems or names.is_image(x) for x in cells[:1]) :]
    elif rows.value is None:
        cells = columns[rows.column]
    else:
        pairs = zip(file_column(columns, stems), columns[rows.column], strict=False)
        cells = [cell for cell, value in pairs if value == rows.value]
    return set(map(names.as_path, cells)) - {""}


def image_stems(tree: Tree) -> set[str]:
    return {stem_of(file.name) for file in tree.files("image")}


def scope_of(path: str) -> str:
    """The folder whose samples a list divides, with its slash."""
    match = re.match(r"(?i)(.*/|)(imagesets/|splits?/[^/]+$)", path)
    return match[1] if match else path[: path.rfind("/") + 1]


def is_annotated(scope: str, annotated: Collection[str]) -> bool:
    return any(f"{folder}/".startswith(scope) for folder in annotated)


def _nearest_scope(path: str, annotated: Collection[str]) -> str:
    """A list in a folder with no annotations divides the nearest that has some."""
    above = (f"{x}/" for x in names.upwards(scope_of(path).rstrip("/")) if x)
    return next((scope for scope in above if is_annotated(scope, annotated)), "")


def ids_in(file: File, spaced_stems: set[str]) -> Iterator[str]:
    """The first column of a text file, though an id may have spaces too."""
    for row in text.lines(text.read_text(file)):
        if row.startswith("#"):
            continue
        path = names.as_path(row.strip('"'))
        if " " in path or "\t" in path:
            starts = [path[: gap.start()] for gap in re.finditer(r"\s+|$", path)]
            path = next((x for x in starts[::-1] if names.stem(x) in spaced_stems), starts[0])
        yield path


class Lists:
    """Those that a layout names. `annotated` are the folders of its annotations."""

    def __init__(self, splits: Mapping[str, list[str]], annotated: Collection[str]) -> None:
        named = [(split, entry) for split, entries in splits.items() for entry in entries]
        self._patterns = [(split, x) for split, x in named if is_pattern(x)]
        self._texts = [(split, x) for split, x in named if names.suffix(x) == "txt"]
        self._rows = [(split, rows) for split, x in named if (rows := rows_of(x))]
        self._scopes = {path: _nearest_scope(path, annotated) for _, path in self._texts}
        self._home = posixpath.commonpath(list(annotated) or [""])
        self.tables = {rows.path for _, rows in self._rows}
        self.paths = {*self._scopes, *self.tables}
        self.scopes = tuple(set(self._scopes.values()))

    def splits_by_name(self, image: File) -> tuple[str, ...]:
        fitting = (x for x, y in self._patterns if fnmatchcase(names.base_name(image.name), y))
        return tuple(sorted(set(fitting))) if self._patterns else ()

    def _table_lines(self, tree: Tree) -> Iterator[SplitLine]:
        stems = image_stems(tree)
        columns = {x: columns_of(text.read_text(tree.file(x)), x) for x in self.tables}
        found = [(split, x.path, listed(x, columns[x.path], stems)) for split, x in self._rows]
        every = {path for _, _, paths in found for path in paths}
        # The folders may be another machine's, so they count only where names need them.
        are_distinct = len(set(map(stem_of, every))) == len(every)
        above = (f"{x}/" for x in names.upwards(self._home) if x)
        scope = next((x for x in above if is_annotated(x, tree.folders("image"))), "")
        for split, source, paths in found:
            for path in sorted(paths):
                yield SplitLine(
                    names.base_name(path) if are_distinct else path, split, source, scope
                )

    def lines(self, tree: Tree) -> Iterator[SplitLine]:
        for split, path in self._texts:
            for id in ids_in(tree.file(path), tree.spaced_stems):
                yield SplitLine(id, split, path, self._scopes[path])
        yield from self._table_lines(tree) if self.tables else ()
