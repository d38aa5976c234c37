"""Detecting how a CSV of boxes is laid out."""

from collections import Counter
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from beam_tfrec.errors import DatasetError
from beam_tfrec.findings import Rejection
from beam_tfrec.formats.csv_boxes import columns, evidence
from beam_tfrec.formats.csv_boxes.table import Table, TableLayout, read_table
from beam_tfrec.formats.shared import delimited, names, shapes, text
from beam_tfrec.formats.shared.plausibility import implausibility
from beam_tfrec.formats.shared.shapes import Order
from beam_tfrec.formats.shared.tree import Tree, head
from beam_tfrec.layout import flag_text, question
from beam_tfrec.model import File
from beam_tfrec.options import Options

_GLANCE_BYTES = 1 << 15
_SAMPLE_BYTES = 1 << 17


def _start(file: File, size: int) -> str:
    """Whole lines. A fault in the encoding is left for the full reading to report."""
    content = text.decode(head(file, size), errors="replace")
    return content if file.size <= size else content[: content.rfind("\n") + 1]


def _first_rows(file: File, size: int, separator: str) -> list[delimited.Row]:
    rows: list[delimited.Row] = []
    with suppress(DatasetError):  # the start may end inside quotation marks
        rows.extend(delimited.rows(_start(file, size), file.name, separator))
    return rows


def glance(file: File, given: Mapping[str, str]) -> TableLayout | None:
    """What a file's first rows say of its layout; None unless they name images and boxes."""
    separator: Any = delimited.separator_of(_start(file, _GLANCE_BYTES))
    rows = _first_rows(file, _GLANCE_BYTES, separator)

    def read(cells: list[str]) -> columns.Columns | None:
        return columns.by_heading(cells, given) or (None if given else columns.by_content(cells))

    if not (found := delimited.find_heading(rows, read)):
        return None
    (line, cells), own = found
    heading = [] if columns.is_data(cells, own) else cells
    if not heading:  # rows with a number for a class, or with no box, may come first
        above = [row for row in rows if row[0] < line]
        full = (x for _, x in above if len(list(filter(None, x))) >= len(own))
        if not given and not all(any(map(names.is_image, x)) for x in full):
            return None  # they are under a heading that names no box
        line = next((number for number, x in above if any(map(names.is_image, x))), line)
    named = {role: columns.name_of(index, heading) for role, index in own.items()}
    return TableLayout(
        columns=named, separator=separator, first_line=line, has_heading=bool(heading)
    )


def first_rows(file: File, layout: TableLayout) -> Table:
    return Table(file.name, layout, _first_rows(file, _SAMPLE_BYTES, layout.separator))


def may_have_boxes(file: File) -> bool:
    """Whether its rows are wide enough, though nothing says which column is which."""
    separator = delimited.separator_of(_start(file, _GLANCE_BYTES))
    return any(len(cells) > 4 for _, cells in _first_rows(file, _GLANCE_BYTES, separator))


def is_plain(layout: TableLayout, given: Mapping[str, str]) -> bool:
    """Whether a heading, a flag or a common convention says what its columns are."""
    if layout.has_heading or given:
        return True
    return columns.is_usual({role: int(name) - 1 for role, name in layout.columns.items()})


def _flag(named: Mapping[str, str]) -> str:
    return flag_text("columns", ",".join(f"{role}={name}" for role, name in named.items()))


def _class_column(table: Table, given: Mapping[str, str]) -> dict[str, str]:
    """The only column that is nothing else is the class, if it looks like one."""
    others = columns.class_candidates(table.heading, table.columns)
    if "class" in table.columns or "class" in given or not others:
        return {}
    values = {
        columns.name_of(i, table.heading): Counter(x[i] for _, x in table.rows) for i in others
    }
    filled = {name: own for name, own in values.items() if any(own)}
    if len(filled) < 2 and not any(implausibility({"": x}, of_boxes=True) for x in filled.values()):
        return {"class": min(filled)} if filled else {}
    meanings = {
        x: f"The classes are {', '.join(list(own)[:3])} and so on." for x, own in filled.items()
    }
    meanings[columns.NO_COLUMN] = "All boxes are of one class, `object`."
    raise question(
        f"{table.source}: which of {', '.join(filled)} is the class?",
        ((_flag({**given, "class": name}), meaning) for name, meaning in meanings.items()),
    )


def _doubtful_orders(table: Table, given: Mapping[str, str]) -> list[Order]:
    """A `bbox` may end in a corner or a size. An `x` before a size may be an edge or the centre."""
    first = table.roles[0]
    if first in given or any("{" in table.cell(row, first) for _, row in table.rows):
        return []
    if first == "bbox" or not table.heading:
        return ["corners", "corner_and_size", "center"]
    is_plain_x = delimited.plain_name(table.heading[table.columns[first]]) == "x"
    return ["corner_and_size", "center"] if is_plain_x and "box_width" in table.roles else []


def _box_columns(table: Table, order: Order) -> dict[str, str]:
    """The columns of the box, under the roles that read them in this order."""
    named = [table.layout.columns[role] for role in table.roles]
    fitting = [roles for roles, own in columns.ORDERS.items() if own == order]
    roles = next((x for x in fitting if len(x) == len(named)), fitting[0])
    return dict(zip(roles, named * 4, strict=False))


def _with_order(file: File, table: Table, tree: Tree, given: Mapping[str, str]) -> dict[str, str]:
    """The columns, once the images have decided what the box's numbers are."""
    layout = table.layout
    if not (orders := _doubtful_orders(table, given)):
        return layout.columns
    fitting = evidence.fitting_orders(
        read_table(file.name, text.read_text(file), layout), tree, orders
    )
    if "corners" in orders and "corner_and_size" in fitting and layout.box_units == "pixels":
        fitting = [x for x in fitting if x != "center"]  # unnamed centres are YOLO's fractions
    elif fitting == ["center"]:
        fitting = orders  # boxes may also reach past their images
    others = {role: name for role, name in layout.columns.items() if role not in table.roles}
    if len(fitting) == 1 and is_plain(layout, given):
        return others | _box_columns(table, fitting[0])
    said = given if layout.has_heading else others
    doubt = (
        "a box's four numbers fit the images in several ways"
        if fitting[1:]
        else "it has no heading"
    )
    raise question(
        f"{file.name}: {doubt}.",
        (
            (_flag({**said, **_box_columns(table, x)}), f"A box is {shapes.MEANINGS[x]}.")
            for x in fitting
        ),
    )


def _units(table: Table) -> shapes.Units:
    found = []
    for _, row in table.rows:
        with suppress(Rejection):
            found += [edges for _, edges in table.boxes(row)]
    return shapes.units_of(found) or (
        "fractions" if max(map(max, found), default=2) <= 1 else "pixels"
    )


def settle(file: File, layout: TableLayout, tree: Tree, options: Options) -> Table:
    """The file's first rows, under its whole layout. It asks about what they leave open."""
    table, given = first_rows(file, layout), options.columns or {}
    if table.heading and columns.find(table.heading, given) is None:
        given = {}  # they are another file's
    decimal: Any = options.decimal or text.decimal_mark(table.number_cells(), file.name)
    table = table.with_layout(columns=layout.columns | _class_column(table, given), decimal=decimal)
    table = table.with_layout(box_units=options.box_units or _units(table))
    return table.with_layout(columns=_with_order(file, table, tree, given))
