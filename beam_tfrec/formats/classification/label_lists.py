"""Reading a file that gives each image's class: JSON, a CSV, or lines of path and label."""

import json
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from beam_tfrec.errors import DatasetError
from beam_tfrec.formats.classification.layout import SPACED, Column, Columns
from beam_tfrec.formats.shared import delimited, names, text
from beam_tfrec.formats.shared.delimited import Row

JSON_KINDS = ("json", "jsonl")
NESTED = "{...}"  # the cell for a JSON object
_QUOTED = re.compile(r"'([^']*)'|\"([^\"]*)\"")
_PATH_THEN_REST = re.compile(
    rf"(?i)(.*?\.(?:{'|'.join(sorted(names.IMAGE_SUFFIXES))})(?!\S)|\S+)\s*(.*)"
)


class Entry(NamedTuple):
    line: int
    path: str
    labels: list[str]
    split: str


def _parse_json(content: str, source: str, *, as_text: bool) -> Any:
    number = str if as_text else None  # as a class, 1.10 is not 1.1
    try:
        # Pairs, because a path may stand twice.
        return json.loads(content, object_pairs_hook=tuple, parse_int=number, parse_float=number)
    except (ValueError, RecursionError) as error:
        raise DatasetError(f"{source} is not valid JSON: {error}.") from None


def _cell(value: object) -> str:
    """The items of a list are its lines."""
    items = value if isinstance(value, list) else [] if value is None else [value]
    is_nested = any(isinstance(item, list | tuple) for item in items)
    return NESTED if is_nested else "\n".join(str(item).strip() for item in items)


def _coco_captions(content: dict[str, Any]) -> list[dict[str, Any]]:
    """Empty for any other JSON."""
    try:
        files = {x["id"]: x["file_name"] for x in map(dict, content["images"])}
        return [
            {"file_name": files.get(x["image_id"], x["image_id"]), "caption": x["caption"]}
            for x in map(dict, content["annotations"])
        ]
    except (KeyError, TypeError, ValueError):
        return []


def json_objects(content: str, source: str, *, as_text: bool) -> list[dict[str, Any]]:
    """One a row: from an array of objects, a map of path to label or object, or COCO's captions."""
    if names.suffix(source) == "jsonl":
        lines = ((i, x) for i, x in enumerate(content.split("\n"), 1) if x.strip())
        items = [_parse_json(x, f"{source}, line {i},", as_text=as_text) for i, x in lines]
    elif isinstance(items := _parse_json(content, source, as_text=as_text), tuple):
        nested = [value for _, value in items if _cell(value) == NESTED]
        if not nested:
            return [{"image": path, "label": label} for path, label in items]
        if all(names.is_image(path) and isinstance(value, tuple) for path, value in items):
            return [{"image": path} | dict(value) for path, value in items]
        if len(arrays := [value for value in nested if isinstance(value, list)]) != 1:
            return _coco_captions(dict(items))
        [items] = arrays
    are_objects = isinstance(items, list) and all(isinstance(item, tuple) for item in items)
    return list(map(dict, items)) if are_objects else []


def _json_rows(content: str, source: str) -> list[Row]:
    objects = json_objects(content, source, as_text=True)
    keys = list({key: None for item in objects for key in item})
    return list(enumerate([keys, *([_cell(item.get(key)) for key in keys] for item in objects)]))


def _tags(cell: str, separator: str) -> list[str]:
    """Also of a list as Python prints it."""
    if cell[:1] + cell[-1:] in ("[]", "()", "{}"):
        if quoted := _QUOTED.findall(cell):
            return [single or double for single, double in quoted]
        cell = cell[1:-1]
    return [tag.strip() for tag in cell.split(separator)]


def _spaced_rows(content: str, separator: str) -> Iterator[Row]:
    gap = r"\s+" if separator == "spaces" else r"\s\s+|\t"
    for number, line in enumerate(content.splitlines(), 1):
        if match := _PATH_THEN_REST.fullmatch(line.strip()):
            first, rest = match.groups()
            yield number, [first, *filter(None, re.split(gap, rest))]


def read_rows(content: str, source: str, separator: str) -> list[Row]:
    if names.suffix(source) in JSON_KINDS:
        return _json_rows(content, source)
    if separator in SPACED:
        rows = _spaced_rows(content, separator)
    else:
        rows = delimited.rows(content, source, separator)
    return [(i, x) for i, x in rows if not x[0].startswith("#") or names.is_image(x[0])]


def with_paths(rows: list[Row], ids: str) -> list[Row]:
    """The rows with a path for each first cell, given the text of a list of ids and paths."""
    paths = dict(pair for line in text.lines(ids) if len(pair := line.split(None, 1)) == 2)
    return [(line, [paths.get(id, id), *others]) for line, (id, *others) in rows]


def _told_apart(heading: list[str], above: list[str]) -> list[str]:
    """Names that repeat may each have another over them, as x and y have a keypoint's."""
    if len(above) != len(heading) or not all(above[1:]):
        return heading
    return [f"{y}_{x}" if heading.count(x) > 1 else x for x, y in zip(heading, above, strict=True)]


class LabelList:
    """A list's rows, under its columns."""

    def __init__(self, source: str, rows: list[Row], columns: Columns) -> None:
        self.source, self.columns = source, columns
        above = [cells for line, cells in rows if line < columns.first_line]
        self.rows = rows[len(above) :]
        self.heading: list[Column] = list(range(1, columns.unnamed_columns + 1))
        if self.rows and not self.heading:
            written = self.rows[0][1]
            self.heading = [*_told_apart(written, above[-1] if above else [])]
            self.rows = [row for row in self.rows if row[1] != written]

    def _index(self, column: Column) -> int:
        if column in self.heading:
            return self.heading.index(column)
        if isinstance(column, int) and 0 < column <= len(self.heading):
            return column - 1
        known = ", ".join(map(str, self.heading))
        raise DatasetError(f"{self.source} has no column {column}; its columns are {known}.")

    def values(self, column: Column | None) -> list[str]:
        if column is None:
            return [""] * len(self.rows)
        index = self._index(column)
        return [cells[index] if index < len(cells) else "" for _, cells in self.rows]

    def other_columns(self) -> list[Column]:
        columns = self.columns
        taken = (columns.image, columns.label, columns.split)
        used = {self._index(column) for column in taken if column is not None}
        return [x for index, x in enumerate(self.heading) if x and index not in used]

    def classes(self) -> list[Column]:
        """The columns that each stand for one."""
        others = self.other_columns() if self.columns.one_hot else []
        return [column for column in others if column not in self.columns.not_classes]

    def _labels(self) -> Iterator[list[str]]:
        if self.columns.one_hot:
            classes = self.classes()
            for marks in zip(*map(self.values, classes), strict=True):
                yield [str(x) for x, mark in zip(classes, marks, strict=True) if text.truth(mark)]
            return
        for label, (_, cells) in zip(self.values(self.columns.label), self.rows, strict=True):
            labels = [*label.split("\n"), *cells[len(self.heading) :]]
            if separator := self.columns.tag_separator:
                labels = [tag for cell in labels for tag in _tags(cell, separator)]
            yield list(filter(None, labels))

    def entries(self) -> Iterator[Entry]:
        columns = self.columns
        cells = self.values(columns.image), self._labels(), self.values(columns.split)
        codes = dict(columns.split_codes)
        for (line, _), path, labels, split in zip(self.rows, *cells, strict=False):
            yield Entry(line, columns.image_path(path), labels, codes.get(split.lower(), split))
