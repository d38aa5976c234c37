"""The entries of a layout's splits that choose samples by name: lists, tables and patterns."""

import posixpath
import re
from collections import defaultdict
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


def keys_of(image: str) -> set[str]:
    """What a table may call an image's patient or video: a folder, or the start of its name."""
    stem = stem_of(image)
    starts = (stem[: gap.start()] for gap in re.finditer(r"[\s_.-]|$", stem))
    keys = {*starts, *names.folder_of(image).lower().split("/")}
    return {*keys, *(x.lstrip("0") or x[:1] for x in keys)} - {""}  # spreadsheets drop zeros


class Known(NamedTuple):
    """The names of a sample of the images."""

    stems: set[str]
    keys: set[str]
    folders: set[str]

    @classmethod
    def of(cls, tree: Tree) -> "Known":
        images = [file.name for file in tree.files("image")]
        folders = set(map(names.folder_of, images))
        parts = {part for folder in folders for part in folder.split("/")}
        return cls(set(map(stem_of, images)), set[str]().union(*map(keys_of, images)), parts - {""})


def _paths(columns: Columns, known: Known) -> list[str]:
    """The cells that name images. A column of numbers may have some of their names by chance."""

    def fit(heading: str) -> tuple[bool, bool, int, int]:
        cells = {x: stem_of(x) for x in set(columns[heading])}
        named = [cell for cell, stem in cells.items() if stem in known.stems]
        is_titled = bool(named) and delimited.plain_name(heading) in delimited.FILE_COLUMNS
        groups = known.keys.intersection(cells.values())
        return any(map(names.is_image, named)), is_titled, len(named), len(groups)

    cells = columns[max(columns, key=fit)] if columns else []
    homes = [x for x in columns.values() if x != cells and known.folders.issuperset(x[1:])]
    if homes and len(set(cells)) < len(cells) and not known.stems.isdisjoint(map(stem_of, cells)):
        return [f"{home}/{cell}" for home, cell in zip(homes[0], cells, strict=False)]
    return cells


def listed(rows: Rows, columns: Columns, known: Known) -> set[str]:
    """The paths in these rows."""
    if rows.column is not None and rows.column not in columns:
        raise DatasetError(f"{rows.path} has no {rows.column!r}, but {', '.join(columns)}.")
    if rows.column is None:
        cells = _paths(columns, known)
        names_groups = known.stems.isdisjoint(map(stem_of, cells))
        own = known.keys if names_groups else known.stems
        has_heading = not any(stem_of(x) in own or names.is_image(x) for x in cells[:1])
        cells = cells[has_heading:]
    elif rows.value is None:
        cells = columns[rows.column]
    else:
        pairs = zip(_paths(columns, known), columns[rows.column], strict=False)
        cells = [cell for cell, value in pairs if value == rows.value]
    return set(map(names.as_path, cells)) - {""}


def fits(pattern: str, image: File) -> bool:
    return fnmatchcase(names.base_name(image.name), pattern)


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

    def __init__(
        self, splits: Mapping[str, list[str]], annotated: Collection[str], tree: Tree
    ) -> None:
        named = [(split, entry) for split, entries in splits.items() for entry in entries]
        self._patterns = [(split, x) for split, x in named if is_pattern(x)]
        self._texts = [(split, x) for split, x in named if names.suffix(x) == "txt"]
        self._rows = [(split, rows) for split, x in named if (rows := rows_of(x))]
        self._scopes = {path: _nearest_scope(path, annotated) for _, path in self._texts}
        self._home = posixpath.commonpath(list(annotated) or [""])
        self.tables = {rows.path for _, rows in self._rows}
        self.paths = {*self._scopes, *self.tables}
        self.scopes = tuple(set(self._scopes.values()))
        self._groups: dict[str, set[str]] = defaultdict(set)
        if self.tables:
            found = self._read(tree, known := Known.of(tree))
            keyed = [(x, stem_of(path)) for x, _, paths in found for path in paths]
            if known.stems.isdisjoint(key for _, key in keyed):
                for split, key in keyed:
                    self._groups[key].add(split)

    def splits_by_name(self, image: File) -> tuple[str, ...]:
        """Those of the patterns that it fits, and of the groups that it is in."""
        found = [split for split, pattern in self._patterns if fits(pattern, image)]
        for key in keys_of(image.name) if self._groups else ():
            found += self._groups.get(key, ())
        return tuple(sorted(set(found))) if found else ()

    def _read(self, tree: Tree, known: Known) -> list[tuple[str, str, set[str]]]:
        columns = {x: columns_of(text.read_text(tree.file(x)), x) for x in self.tables}
        return [(split, x.path, listed(x, columns[x.path], known)) for split, x in self._rows]

    def _table_lines(self, tree: Tree) -> Iterator[SplitLine]:
        found = self._read(tree, Known.of(tree))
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
        yield from self._table_lines(tree) if self.tables and not self._groups else ()
