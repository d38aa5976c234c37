"""One CSV of boxes: how it is laid out, and the values in its rows."""

import re
from collections.abc import Iterable, Iterator
from typing import Any, Literal

from msgspec import Struct
from msgspec.structs import replace

from beam_tfrec.errors import DatasetError
from beam_tfrec.formats.csv_boxes import columns
from beam_tfrec.formats.shared import delimited, shapes, text
from beam_tfrec.formats.shared.delimited import Row

_CLASS_KEYS = ("label", "class", "name", "category")
_FLAGS = {"difficult": "difficult", "truncated": "truncated", "is_crowd": "crowd"}
_OBJECT = re.compile(r"\{([^{}]*)\}")
_PAIR = re.compile(r"""["']?(\w+)["']?\s*:\s*("[^"]*"|'[^']*'|[^,\s]*)""")
_INNERMOST = re.compile(r"[^()\[\]]+")
_VALUE = re.compile(r"[^\s,;]+")


class TableLayout(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    columns: dict[str, str]  # as in --columns
    separator: Literal[",", ";", "\t", "|"] = ","
    first_line: int = 1  # of the heading, or of the rows if there is none
    has_heading: bool = True
    box_units: shapes.Units = "pixels"
    decimal: text.Mark | None = None  # None: no number shows it

    def describe(self) -> str:
        named = ", ".join(f"{role}={name}" for role, name in self.columns.items())
        heading = f"heading on line {self.first_line}" if self.has_heading else "no heading"
        return f"{named}; {heading}; in {self.box_units}" + "; decimal commas" * (
            self.decimal == ","
        )


def _objects(cell: str) -> Iterator[tuple[str, shapes.Edges]]:
    """Those of a cell such as `[{'xmin': 1, ...}, ...]`, each with its class if it has one."""
    for content in _OBJECT.findall(cell):
        values = {key: value.strip("'\"") for key, value in _PAIR.findall(content)}
        yield (
            next((values[x] for x in _CLASS_KEYS if x in values), ""),
            shapes.edges_by_name(values),
        )


class Table:
    """The rows of a file, by its layout."""

    def __init__(self, source: str, layout: TableLayout, rows: Iterable[Row]) -> None:
        self.source, self.layout = source, layout
        self.rows = [row for row in rows if row[0] >= layout.first_line]
        self.heading = self.rows[0][1] if self.rows and layout.has_heading else []
        if self.heading:  # files that were joined repeat it
            self.rows = [row for row in self.rows if row[1] != self.heading]
        self.width = len(self.heading) or max((len(row) for _, row in self.rows[:1]), default=0)
        numbered = [int(x) for x in layout.columns.values() if x.isdecimal() and not self.heading]
        self.width = max([self.width, *numbered])
        self.columns = columns.find(self.heading or [""] * self.width, layout.columns) or {}
        self.roles = columns.box_roles(self.columns)
        if "filename" not in self.columns or not self.roles:
            raise DatasetError(
                f"{source}: line {layout.first_line} lacks an image and a box in these columns: "
                f"{layout.describe()}."
            )
        self._order = columns.ORDERS.get(self.roles)
        cells = [self.columns[role] for role in self.roles]
        self._box_cells = cells if len(set(cells)) > 1 else cells[:1]  # one cell may hold them all
        self.has_polygons = self._order is None
        self.has_flags = not _FLAGS.keys().isdisjoint(self.columns)
        for _, row in self.rows:
            row.extend([""] * (self.width - len(row)))

    def with_layout(self, **changes: Any) -> "Table":
        heading = [(self.layout.first_line, self.heading)] if self.heading else []
        return Table(self.source, replace(self.layout, **changes), heading + self.rows)

    def cell(self, row: list[str], role: str) -> str:
        return row[self.columns[role]] if role in self.columns else ""

    def flags(self, row: list[str]) -> dict[str, bool]:
        """By the names of a box's fields."""
        return {field: text.truth(self.cell(row, role)) for role, field in _FLAGS.items()}

    def number_cells(self) -> list[str]:
        """Those that each hold one of a box's numbers."""
        own = self._box_cells if len(self._box_cells) > 1 else []
        return [row[index] for _, row in self.rows for index in own]

    def other_columns(self) -> Iterator[str]:
        """Those that hold something and are in no record, but for pandas' numbers of rows."""
        for index in sorted(set(range(self.width)) - set(self.columns.values())):
            name = self.heading[index] if self.heading else str(index + 1)
            if name and any(row[index] for _, row in self.rows):
                yield name

    def has_box(self, row: list[str]) -> bool:
        return any(row[self.width :]) or any(self.cell(row, role) for role in self.roles)

    def _plain(self, row: list[str], indexes: Iterable[int]) -> list[str]:
        cells, decimal = [row[index] for index in indexes], self.layout.decimal
        is_plain = not decimal or (decimal == "." and "," not in "".join(cells))
        return cells if is_plain else [text.with_point(cell, decimal) for cell in cells]

    def numbers(self, row: list[str]) -> list[list[float]]:
        """Those of each box in the row, as they are written."""
        if len(self._box_cells) > 1:
            return [text.numbers(self._plain(row, self._box_cells), self.roles)]
        cell = row[self._box_cells[0]]
        lists = [x for x in map(_VALUE.findall, _INNERMOST.findall(cell)) if x]
        if all(len(x) == 2 for x in lists) and lists:  # two points
            lists = [[value for point in lists for value in point]]
        if not cell or any(len(values) != 4 for values in lists):
            raise text.malformed("the box is not four numbers")
        return [text.numbers(values, ("a value",) * 4) for values in lists]

    def boxes(self, row: list[str]) -> list[tuple[str, shapes.Edges]]:
        """Each with its class. A row with neither is an image with no object."""
        if any(row[self.width :]):
            raise text.malformed(f"it has {len(row)} cells, where the first row has {self.width}")
        name = self.cell(row, "class")
        if not name and not self.has_box(row):
            return []
        default = name if "class" in self.columns else "object"
        if len(self._box_cells) == 1 and "{" in (cell := self.cell(row, self.roles[0])):
            if found := [(own or default, edges) for own, edges in _objects(cell)]:
                return found
        if self._order is None:
            return [(default, shapes.around_polygon(x)) for x in self.numbers(row)]
        return [(default, shapes.edges(x, self._order)) for x in self.numbers(row)]

    def size(self, row: list[str]) -> tuple[float, float]:
        sides = [self.columns[role] for role in ("width", "height") if role in self.columns]
        return text.declared_size(*self._plain(row, sides)) if len(sides) == 2 else (0, 0)


def read_table(source: str, content: str, layout: TableLayout) -> Table:
    return Table(source, layout, delimited.rows(content, source, layout.separator))
