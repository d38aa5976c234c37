"""Files that give each image's class: JSON, a CSV, or lines of path and label."""

import json
import re
from collections.abc import Iterator
from itertools import islice
from typing import Any, NamedTuple

from beam_tfrec.errors import DatasetError
from beam_tfrec.formats.shared import delimited, names, text
from beam_tfrec.model import File

TINY_IMAGENET = "val_annotations.txt"  # a box follows each label
_PATH_THEN_LABEL = re.compile(
    rf"(?i)(.*?\.(?:{'|'.join(sorted(names.IMAGE_SUFFIXES))}))\s+(.*)|(.*\S)\s+(\S+)"
)


class Entry(NamedTuple):
    where: str
    path: str
    labels: list[str]  # one, unless the row is wrong
    split: str = ""


def _has_boxes(heading: list[str]) -> bool:
    return not {"xmin", "x1", "bbox"}.isdisjoint(map(delimited.plain_name, heading))


def _parse_json(content: str, source: str) -> Any:
    try:
        # Pairs, because a path may stand twice; numbers as text, because 1.10 is not 1.1.
        return json.loads(content, object_pairs_hook=tuple, parse_int=str, parse_float=str)
    except (ValueError, RecursionError) as error:
        raise DatasetError(f"{source} is not valid JSON: {error}.") from None


def _labels(value: object) -> list[str]:
    found = value if isinstance(value, list) else [] if value in (None, "") else [value]
    return [str(item).strip() for item in found]


def _from_objects(objects: list[Any]) -> list[Entry] | None:
    """An object for each image, as in Hugging Face's metadata.jsonl."""
    rows: list[dict[Any, Any]] = [dict(pairs) for pairs in objects if isinstance(pairs, tuple)]
    keys = list({key: None for row in rows for key in row})
    path, label, split = (
        None if (place := delimited.find_column(keys, known)) is None else keys[place]
        for known in (delimited.FILE_COLUMNS, delimited.CLASS_COLUMNS, delimited.SPLIT_COLUMNS)
    )
    if path is None or label is None or len(rows) < len(objects) or _has_boxes(keys):
        return None
    values = [row.get(label) for row in rows]
    if any(isinstance(y, tuple) for x in values for y in (x if isinstance(x, list) else [x])):
        return None  # a labelling tool's shapes
    if not any(names.is_image(str(row.get(path))) for row in rows):
        return None  # classes, each with an id and a label
    return [
        Entry(f"Entry {number}", str(row.get(path, "")), _labels(value), str(row.get(split) or ""))
        for number, (row, value) in enumerate(zip(rows, values, strict=True), 1)
    ]


def _from_json_lines(content: str, source: str) -> list[Entry] | None:
    lines = enumerate(content.split("\n"), 1)
    return _from_objects([_parse_json(x, f"{source}, line {i},") for i, x in lines if x.strip()])


def _from_json(content: str, source: str) -> list[Entry] | None:
    pairs = _parse_json(content, source)
    if isinstance(pairs, list):
        return _from_objects(pairs)
    if not isinstance(pairs, tuple) or not any(isinstance(label, str) for _, label in pairs):
        return None
    if any(isinstance(label, tuple) or path == "annotations" for path, label in pairs):
        return None
    return [Entry(path, path, _labels(label)) for path, label in pairs]


def _under_heading(heading: list[str], rows: list[delimited.Row]) -> Iterator[Entry] | None:
    path = delimited.find_column(heading, (*delimited.FILE_COLUMNS, "name"))
    if path is None or any(map(names.is_image, heading)):
        return None
    label = delimited.find_column(heading, delimited.CLASS_COLUMNS)
    split = delimited.find_column(heading, delimited.SPLIT_COLUMNS)
    others = [i for i, name in enumerate(heading) if name and i not in (path, split)]
    if _has_boxes(heading):
        return None
    if label is None and len(others) == 1:
        label = others[0]
    padded = [(line, row + [""] * len(heading)) for line, row in rows if row != heading]
    one_hot = {row[i] for _, row in padded for i in others} <= {"0", "1", "0.0", "1.0", ""}
    if label is None and not (others and one_hot):
        return None

    def labels(row: list[str]) -> list[str]:
        if label is None:
            return [heading[i] for i in others if text.truth(row[i])]
        return list(filter(None, [row[label], *row[len(heading) :]]))

    return (
        Entry(f"Line {line}", row[path], labels(row), "" if split is None else row[split])
        for line, row in padded
    )


def _from_lines(content: str, source: str) -> list[Entry] | None:
    rows = list(delimited.rows(content, source))
    if 2 * sum(len(cells) > 1 for _, cells in rows) <= len(rows):  # spaces separate them
        lines = ((i, line.strip()) for i, line in enumerate(content.splitlines(), 1))
        matches = ((i, line, _PATH_THEN_LABEL.fullmatch(line)) for i, line in lines if line)
        rows = [(i, list(filter(None, m.groups())) if m else [line]) for i, line, m in matches]
    if names.base_name(source) == TINY_IMAGENET:
        rows = [(line, cells[:2] if len(cells) == 6 else cells) for line, cells in rows]
    rows = [row for row in rows if not row[1][0].startswith("#")]
    for index, (_, cells) in enumerate(islice(rows, delimited.TITLE_ROWS)):
        if (entries := _under_heading(cells, rows[index + 1 :])) is not None:
            return list(entries)
    first = next((i for i, (_, cells) in enumerate(rows) if any(map(names.is_image, cells))), 0)
    filled = [(line, list(filter(None, cells))) for line, cells in rows[first:]]
    if 2 * sum(len(cells) == 2 for _, cells in filled) <= len(filled):
        return None
    step = -1 if names.is_image(filled[0][1][-1]) and not names.is_image(filled[0][1][0]) else 1
    return [Entry(f"Line {line}", row[::step][0], row[::step][1:]) for line, row in filled]


def read_entries(file: File) -> list[Entry] | None:
    """The file's entries, or None if it is no such list."""
    read = {"json": _from_json, "jsonl": _from_json_lines}.get(names.suffix(file.name), _from_lines)
    return read(text.read_text(file), file.name)
