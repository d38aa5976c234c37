"""Which column of a CSV of boxes holds what."""

import re
from collections.abc import Container, Mapping
from itertools import count, takewhile

from beam_tfrec.formats.shared import delimited, names

Columns = dict[str, int]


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
    "bbox": ("bbox", "box", "boundingbox"),
    "difficult": ("difficult",),
    "truncated": ("truncated", "istruncated"),
    "is_crowd": ("iscrowd", "isgroupof"),
    "split": ("split", "subset"),
}
_SHAPES = (
    ("xmin", "ymin", "xmax", "ymax"),
    ("xcenter", "ycenter", "box_width", "box_height"),
    ("xmin", "ymin", "box_width", "box_height"),
    ("bbox_xywh",),
    ("bbox",),
)
_NOT_A_CLASS = re.compile(
    r"|index|unnamed\d+|id|conf(idence)?|score|prob(ability)?|area|angle|rotation|depth|channels"
    r"|(data)?source|domain|dataset|set|k?fold|batch|(image)?url|licen[cs]e|(is)?occluded"
    r"|date|time(stamp)?|notes?|comments?|remarks?"
    r"|(annotator|labell?er|worker|user|author|rad|patient|study|camera|video|sequence)(id|name)?"
    r"|(ann|annotation|box|bbox|row|track)id|frame(id|number)?"
)
_NUMBER = re.compile(r"[-+]?[\d.,]+([eE][-+]?\d+)?")


def _vertices(known: Container[str]) -> tuple[str, ...]:
    """x1, y1, x2 and so on, if they make a polygon."""
    points = ((f"x{number}", f"y{number}") for number in count(0 if "x0" in known else 1))
    found = list(takewhile(lambda point: all(name in known for name in point), points))
    return tuple(name for point in found for name in point) if len(found) > 2 else ()


def shape(columns: Columns) -> tuple[str, ...]:
    """The roles that give a row's box, in order; none if some are lacking."""
    return next((x for x in _SHAPES if set(x) <= columns.keys()), None) or _vertices(columns)


def by_heading(heading: list[str], given: Mapping[str, str]) -> Columns | None:
    """The columns, if this row is the heading. `given` names them, or numbers them from 1."""
    plain = [delimited.plain_name(cell) for cell in heading]
    columns: Columns = {}
    for role, name in given.items():
        if name.isdecimal() and 0 < int(name) <= len(heading):
            columns[role] = int(name) - 1
        elif name in heading:
            columns[role] = heading.index(name)
        elif delimited.plain_name(name) in plain:
            columns[role] = plain.index(delimited.plain_name(name))
        else:
            return None
    # A polygon's first two points are not the corners of its box.
    vertices = {} if "xmin" in given else {name: plain.index(name) for name in _vertices(plain)}
    plain = ["" if name in vertices else name for name in plain]
    if {"x0", "y0", "x1", "y1"} <= set(plain):
        renamed = {"x0": "xmin", "y0": "ymin", "x1": "xmax", "y1": "ymax"}
        plain = [renamed.get(name, name) for name in plain]

    def claim(role: str, known: tuple[str, ...]) -> None:
        free = ["" if index in columns.values() else name for index, name in enumerate(plain)]
        if role not in columns and (found := delimited.find_column(free, known)) is not None:
            columns[role] = found

    for role, known in _NAMES.items():
        if role == "width" and not columns.keys() & {"xmax", "bbox_xywh"}:
            # With no second corner, a plain width and height are the box's.
            if columns.keys() & {"xmin", "xcenter"}:
                claim("box_width", ("w", "width"))
                claim("box_height", ("h", "height"))
        claim(role, known)
    if not shape(columns):
        columns |= vertices
    return columns if "filename" in columns and shape(columns) else None


def is_order_assumed(heading: list[str], columns: Columns, given: Mapping[str, str]) -> bool:
    """A `bbox` may end in a corner or a size. An `x` before a size may be an edge or the centre."""
    roles = shape(columns)
    is_plain_x = roles[0] == "xmin" and delimited.plain_name(heading[columns["xmin"]]) == "x"
    return roles[0] not in given and (roles == ("bbox",) or (is_plain_x and "box_width" in roles))


def class_candidates(heading: list[str], columns: Columns) -> list[int]:
    """The columns that have no role, and whose names do not show that they are something else."""
    return [
        index
        for index, name in enumerate(heading)
        if index not in columns.values() and not _NOT_A_CLASS.fullmatch(delimited.plain_name(name))
    ]


def by_content(row: list[str]) -> Columns | None:
    """The columns of a file with no heading: an image, a class and four numbers in a run."""
    if len(row) < 6 or any(row[6:]) or not names.is_image(row[0]):
        return None
    numeric = [bool(_NUMBER.fullmatch(cell)) for cell in row[1:6]]
    if numeric == [False, True, True, True, True]:
        return {"filename": 0, "class": 1, "xmin": 2, "ymin": 3, "xmax": 4, "ymax": 5}
    if numeric == [True, True, True, True, False]:
        return {"filename": 0, "xmin": 1, "ymin": 2, "xmax": 3, "ymax": 4, "class": 5}
    return None
