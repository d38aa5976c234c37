"""Which column of a CSV of boxes holds what."""

import re
from collections.abc import Container, Mapping
from itertools import count, takewhile

from beam_tfrec.formats.shared import delimited, names
from beam_tfrec.formats.shared.shapes import Order
from beam_tfrec.splits import split_of_folder

Columns = dict[str, int]
UNASSIGNED = "UNASSIGNED"  # AutoML's word for no split
NO_COLUMN = "none"  # as in --columns=class=none


def _edge_names(axis: str, side: str, *others: str) -> tuple[str, ...]:
    plain = (axis + side, side + axis, axis + ("1" if side == "min" else "2"), *others)
    return (*plain, *(prefix + name for prefix in ("bbox", "box", "roi") for name in plain))


_NAMES = {
    "filename": (*delimited.FILE_COLUMNS, "name"),
    "class": (*delimited.CLASS_COLUMNS, "name", "type", "object"),
    "xmin": _edge_names("x", "min", "left", "xtl", "upperleftcornerx", "x0", "x"),
    "ymin": _edge_names("y", "min", "top", "ytl", "upperleftcornery", "y0", "y"),
    "xmax": _edge_names("x", "max", "right", "xbr", "lowerrightcornerx"),
    "ymax": _edge_names("y", "max", "bottom", "ybr", "lowerrightcornery"),
    "xcenter": ("xcenter", "centerx", "xcentre", "cx", "xc"),
    "ycenter": ("ycenter", "centery", "ycentre", "cy", "yc"),
    "box_width": ("boxwidth", "bboxwidth", "bboxw", "boxw", "bw"),
    "box_height": ("boxheight", "bboxheight", "bboxh", "boxh", "bh"),
    "width": ("imagewidth", "imgwidth", "imagew", "imgw", "width", "w"),
    "height": ("imageheight", "imgheight", "imageh", "imgh", "height", "h"),
    "bbox": ("bbox", "box", "boundingbox", "bboxes", "boxes", "boundingboxes", "annotations"),
    "difficult": ("difficult",),
    "truncated": ("truncated", "istruncated"),
    "is_crowd": ("iscrowd", "isgroupof"),
    "split": ("split", "subset"),
}
ORDERS: dict[tuple[str, ...], Order] = {
    ("xmin", "ymin", "xmax", "ymax"): "corners",
    ("xcenter", "ycenter", "box_width", "box_height"): "center",
    ("xmin", "ymin", "box_width", "box_height"): "corner_and_size",
    ("bbox_xywh",): "corner_and_size",
    ("bbox",): "corners",
}
_NOT_A_CLASS = re.compile(
    r"|index|unnamed\d+|id|conf(idence)?|score|prob(ability)?|area|angle|rotation|depth|channels"
    r"|(data)?source|domain|dataset|set|k?fold|batch|(image)?url|licen[cs]e|(is)?occluded"
    r"|date|time(stamp)?|notes?|comments?|remarks?"
    r"|(annotator|labell?er|worker|user|author|rad|patient|study|camera|video|sequence)(id|name)?"
    r"|(ann|annotation|box|bbox|row|track)id|frame(id|number)?|num(ber)?(of)?\w+s|\w*count"
)
_NUMBER = re.compile(r"[-+]?[\d.,]+([eE][-+]?\d+)?")


def _vertices(known: Container[str]) -> tuple[str, ...]:
    """x1, y1, x2 and so on, if they make a polygon."""
    points = ((f"x{number}", f"y{number}") for number in count(0 if "x0" in known else 1))
    found = list(takewhile(lambda point: all(name in known for name in point), points))
    return tuple(name for point in found for name in point) if len(found) > 2 else ()


def box_roles(columns: Columns) -> tuple[str, ...]:
    """The roles that give a row's box, in order; none if some are lacking."""
    return next((x for x in ORDERS if set(x) <= columns.keys()), None) or _vertices(columns)


def find(heading: list[str], given: Mapping[str, str]) -> Columns | None:
    """The columns that `given` names, or numbers from 1; None if one is absent."""
    plain = [delimited.plain_name(cell) for cell in heading]
    columns: Columns = {}
    for role, name in given.items():
        if name.isdecimal() and 0 < int(name) <= len(heading):
            columns[role] = int(name) - 1
        elif name in heading:
            columns[role] = heading.index(name)
        elif delimited.plain_name(name) in plain:
            columns[role] = plain.index(delimited.plain_name(name))
        elif name != NO_COLUMN:
            return None
    return columns


def name_of(index: int, heading: list[str]) -> str:
    """What `find` takes for this column: its name, or its number where that would not do."""
    name = heading[index] if heading else ""
    is_plain = name and not re.search("[,=]", name) and find(heading, {"": name}) == {"": index}
    return name if is_plain else str(index + 1)


def by_heading(heading: list[str], given: Mapping[str, str]) -> Columns | None:
    """The columns, if this row is the heading."""
    if (columns := find(heading, given)) is None:
        return None
    plain = [delimited.plain_name(cell) for cell in heading]
    # A polygon's first two points are not the corners of its box.
    vertices = {} if "xmin" in given else {name: plain.index(name) for name in _vertices(plain)}
    plain = ["" if name in vertices else name for name in plain]
    if {"x0", "y0", "x1", "y1"} <= set(plain):
        renamed = {"x0": "xmin", "y0": "ymin", "x1": "xmax", "y1": "ymax"}
        plain = [renamed.get(name, name) for name in plain]

    def claim(role: str, known: tuple[str, ...]) -> None:
        free = ["" if index in columns.values() else name for index, name in enumerate(plain)]
        if (
            role not in {*columns, *given}
            and (found := delimited.find_column(free, known)) is not None
        ):
            columns[role] = found

    for role, known in _NAMES.items():
        if role == "bbox" and box_roles(columns):
            continue
        if role == "width" and not columns.keys() & {"xmax", "bbox_xywh"}:
            # With no second corner, a plain width and height are the box's.
            if columns.keys() & {"xmin", "xcenter"}:
                claim("box_width", ("w", "width"))
                claim("box_height", ("h", "height"))
        claim(role, known)
    if not box_roles(columns):
        columns |= vertices
    return columns if "filename" in columns and box_roles(columns) else None


def is_data(row: list[str], columns: Columns) -> bool:
    """Whether a row that fits columns given by number is no heading."""
    return any(_NUMBER.fullmatch(row[i]) or names.is_image(row[i]) for i in columns.values())


def class_candidates(heading: list[str], columns: Columns) -> list[int]:
    """The columns that have no role, and whose names do not show that they are something else."""
    return [
        index
        for index, name in enumerate(heading)
        if index not in columns.values() and not _NOT_A_CLASS.fullmatch(delimited.plain_name(name))
    ]


def by_content(row: list[str]) -> Columns | None:
    """With no heading: an image, four numbers, and perhaps a class and a split, in any order."""
    images = [i for i, cell in enumerate(row) if names.is_image(cell)]
    numbers = [i for i, cell in enumerate(row) if _NUMBER.fullmatch(cell)]
    words = [i for i, cell in enumerate(row) if cell and i not in (*images, *numbers)]
    splits = [i for i in words[:-1] if split_of_folder(row[i]) or row[i] == UNASSIGNED]
    if len(row) == 11 and splits == [0]:  # AutoML's four corners, of which two may be blank
        numbers = [i for i in numbers if i in (3, 4, 7, 8)]
    if len(images) != 1 or len(numbers) != 4 or len(words) - len(splits) > 1:
        return None
    found = {"filename": images, "class": words[-1:], "split": splits}
    columns = {role: own[0] for role, own in found.items() if own}
    return columns | dict(zip(("xmin", "ymin", "xmax", "ymax"), numbers, strict=True))


def is_usual(columns: Columns) -> bool:
    """Whether they are as in RetinaNet's lists: an image, and a class before or after its box."""
    in_six = sorted(columns.values()) == list(range(6))
    return in_six and columns["filename"] == 0 and columns.get("class") in (1, 5)
