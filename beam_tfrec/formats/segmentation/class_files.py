"""Files that name a mask's classes: tables of ids or colours, and plain lists."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, NamedTuple

from beam_tfrec.errors import DatasetError
from beam_tfrec.features.mask_pixels import IGNORE
from beam_tfrec.formats.shared import class_lists, delimited, names, text
from beam_tfrec.formats.shared.format import own_class_lists
from beam_tfrec.formats.shared.tree import Tree
from beam_tfrec.model import File

_TABLE = (
    r"(?i).*(class|label|colou?r|palette|legend|meta).*\.(csv|tsv|json)|(data(set)?|classes)\.ya?ml"
)
_TITLE = re.compile(r"(?i)classes|(class|label)_?(names|map|(2|to_)id)|id_?(2|to_)(label|class)")
_LARGEST = 1 << 17  # in bytes
_NAME_COLUMNS = ("name", "classname", "classnames", "title", *delimited.CLASS_COLUMNS)
_ID_COLUMNS = ("pixelvalue", "value", "id", "classid", "index")
_COLOUR_COLUMNS = ("color", "colour", "rgb", "hex")
_CHANNEL_COLUMNS = (("r", "red"), ("g", "green"), ("b", "blue"))
_TRIPLE = r"(\d{1,3})[\s,]+(\d{1,3})[\s,]+(\d{1,3})"
# CVAT's `road:128,64,128::`, and CamVid's `128 64 128 Road`.
_COLOURED_LINE = re.compile(
    rf"(?P<before>.*?)[\s:,]*(?<!\d)(?P<colour>{_TRIPLE})(:.*|\s*(?P<after>\D*))"
)

_NUMBERED_LINES = (
    re.compile(r"(?P<id>\d{1,5})[\s:,=-]+(?P<name>[^\W\d][^,]*)"),
    re.compile(r"(?P<name>[^\W\d][^,]*?)[\s:,=]+(?P<id>\d{1,5})"),
)


class Entry(NamedTuple):
    id: int
    name: str
    colour: int | None = None


def _colour(written: str) -> int | None:
    if match := re.search(_TRIPLE, written):
        return int.from_bytes(bytes(map(int, match.groups())))
    return int(match[1], 16) if (match := re.fullmatch(r"#?([0-9a-fA-F]{6})", written)) else None


def _of_rows(heading: list[str], rows: list[list[str]]) -> Iterator[Entry]:
    name, id, colour = (
        delimited.find_column(heading, x) for x in (_NAME_COLUMNS, _ID_COLUMNS, _COLOUR_COLUMNS)
    )
    apart = [delimited.find_column(heading, x) for x in _CHANNEL_COLUMNS]
    channels = apart if colour is None else [colour]
    if name is None or (id is None and None in channels):
        raise ValueError("it needs a column of names, and one of ids or colours")
    for number, row in enumerate(rows):
        written = " ".join(row[x] for x in channels if x is not None)
        yield Entry(number if id is None else int(row[id]), row[name], _colour(written))


def _of_table(file: File) -> list[Entry]:
    rows = list(delimited.rows(text.read_text(file), file.name))
    found = delimited.find_heading(rows, lambda row: delimited.find_column(row, _NAME_COLUMNS))
    if not found and (entries := _of_lines(file)):
        return entries
    line, heading = found[0] if found else (0, [])
    return list(_of_rows(heading, [cells for number, cells in rows if number > line]))


def _of_map(content: dict[str, Any], *, is_titled: bool) -> list[Entry]:
    """From id to name, or from name to colour or id. Unlike other numbers, ids count up."""
    if all(map(str.isdecimal, content)):
        return [Entry(id, name) for id, name in class_lists.indexed_names(content).items()]
    colours = [_colour(str(x)) if isinstance(x, str | list) else None for x in content.values()]
    if None not in colours:
        return list(map(Entry, range(len(content)), content, colours))
    ids = [id for id in content.values() if type(id) is int]
    count_up = {*ids} <= {*range(len(ids) + 1), IGNORE}
    is_ids = len(set(ids)) == len(content) and (is_titled or count_up)
    return list(map(Entry, ids, content)) if is_ids else []


def _of_json(file: File) -> list[Entry]:
    """A map or a list, alone or under a key such as `classes`. Supervisely's lists objects."""
    content: Any = json.loads(text.read_text(file))
    members = content.items() if isinstance(content, dict) else ()
    titled = [x for key, x in members if _TITLE.fullmatch(key) and isinstance(x, dict | list)]
    items = next(iter(titled), content)
    if isinstance(items, dict) and items:
        return _of_map(items, is_titled=bool(titled))
    if not isinstance(items, list) or not items:
        return []
    if not all(isinstance(x, dict) for x in items):
        listed = list(class_lists.indexed_names(items).values())
        return [Entry(*x) for x in class_lists.number_names(listed, "segmentation")]
    return list(_of_rows(list(items[0]), [[str(x[key]) for key in items[0]] for x in items]))


def _of_numbered(lines: list[str]) -> list[Entry]:
    """Such as `1: road` or `road 1`. In `zone 1` and `zone 2`, the number is part of the name."""
    for pattern in _NUMBERED_LINES:
        found = [Entry(int(x["id"]), x["name"]) for x in map(pattern.fullmatch, lines) if x]
        if len({x.id for x in found}) == len({x.name for x in found}) == len(lines) > 1:
            return found
    return []


def _of_lines(file: File) -> list[Entry]:
    lines = [x for x in text.lines(text.read_text(file)) if not x.startswith("# ")]
    matches = [match for line in lines if (match := _COLOURED_LINE.fullmatch(line))]
    if len(matches) < len(lines):
        return _of_numbered(lines)
    return [
        Entry(id, x["before"] or x["after"], _colour(x["colour"])) for id, x in enumerate(matches)
    ]


def read(file: File) -> list[Entry]:
    readers = {"csv": _of_table, "tsv": _of_table, "json": _of_json}
    try:
        entries = readers.get(names.suffix(file.name), _of_lines)(file)
    except (ValueError, LookupError, RecursionError) as error:
        raise DatasetError(f"{file.name} is not a list of classes: {error}.") from None
    if entries:
        class_lists.checked(file.name, (entry[:2] for entry in entries))
    return entries or [Entry(*x) for x in class_lists.read_classes(file, "segmentation").entries]


def is_plain(entries: list[Entry]) -> bool:
    """Whether only their order may give their values."""
    return all(x.id == position and x.colour is None for position, x in enumerate(entries))


def _lists_images(entries: list[Entry]) -> bool:
    return any(names.is_image(word) for x in entries for word in x.name.split())


def own_lists(tree: Tree) -> dict[str, list[Entry]]:
    """Each file that is named like a list of classes, and is one."""
    texts = [x for x in tree.files("txt") if re.search(r"(?i)colou?r", names.base_name(x.name))]
    found = {}
    for file in (*tree.side_files(_TABLE), *own_class_lists(tree), *texts):
        if file.size < _LARGEST:
            with suppress(DatasetError):
                found[file.name] = read(file)
    return {name: entries for name, entries in found.items() if not _lists_images(entries)}
