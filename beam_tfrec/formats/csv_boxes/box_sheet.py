"""The numbers in the rows of a CSV of boxes."""

import re

from beam_tfrec.errors import DatasetError
from beam_tfrec.formats.csv_boxes import box_columns
from beam_tfrec.formats.csv_boxes.box_columns import Columns
from beam_tfrec.formats.shared import shapes, text
from beam_tfrec.formats.shared.delimited import Row

_DECIMAL_COMMA = re.compile(r"-?[\d.]*,\d+")
_GROUPING_POINT = re.compile(r"^(-?[1-9]\d{0,2})\.(?=\d{3}(,|$))")


class Sheet:
    """The rows below the heading, and how to read them."""

    def __init__(
        self, columns: Columns, rows: list[Row], cells: int, *, order_assumed: bool
    ) -> None:
        self.columns = columns
        self.rows = rows
        self.cells = cells
        self.order_assumed = order_assumed  # no heading says what the four numbers are
        self.shape = box_columns.shape(columns)
        self.has_polygons = len(self.shape) > 4
        self._edge_cells = [self.cell(row, role) for _, row in rows for role in self.shape]
        self.decimal_comma = len(self.shape) > 1 and any(
            _DECIMAL_COMMA.fullmatch(cell) and not text.GROUPED_OR_DECIMAL.fullmatch(cell)
            for cell in self._edge_cells
            if "," in cell
        )

    def refuse_doubtful_points(self, source: str) -> None:
        """Among whole numbers below a thousand, 1.250 is as likely to be a thousand and more."""
        pointed = [cell for cell in self._edge_cells if "." in cell]
        whole = [cell for cell in self._edge_cells if cell.isdecimal()]
        if self.decimal_comma or not pointed or not all(map(_GROUPING_POINT.match, pointed)):
            return
        if max(map(len, whole), default=0) in (2, 3) and all(x.index(".") == 1 for x in pointed):
            raise DatasetError(
                f"{source}: {pointed[0]} stands among whole numbers, so its point may be decimal "
                "or may group thousands. Save the file without separators of thousands."
            )

    def cell(self, row: list[str], role: str) -> str:
        place = self.columns.get(role, len(row))
        return row[place] if place < len(row) else ""

    def _number_cells(self, row: list[str], roles: tuple[str, ...]) -> list[str]:
        cells = [self.cell(row, role) for role in roles]
        return [_GROUPING_POINT.sub(r"\1", x) for x in cells] if self.decimal_comma else cells

    def boxed_classes(self) -> set[str]:
        """The classes for which some row has a box, or a part of one."""
        return {self.cell(row, "class") for _, row in self.rows if self.has_box(row)}

    def has_box(self, row: list[str]) -> bool:
        return any(row[self.cells :]) or any(self.cell(row, role) for role in self.shape)

    def edges(self, row: list[str]) -> tuple[float, float, float, float] | None:
        """The row's box, or None for an image with no object."""
        if any(row[self.cells :]):
            raise text.malformed(f"it has {len(row)} cells under a heading of {self.cells}")
        cells = self._number_cells(row, self.shape)
        if not any(cells) and not self.cell(row, "class"):
            return None
        if len(cells) == 1 and len(cells := re.findall(r"[^\s,;()\[\]]+", cells[0])) != 4:
            raise text.malformed("the box is not four numbers")
        values = text.numbers(cells, self.shape * 4, decimal_comma=self.decimal_comma)
        if self.has_polygons:
            return shapes.around_polygon(values)
        a, b, c, d = values
        if self.shape[0] == "xcenter":
            return a - c / 2, b - d / 2, a + c / 2, b + d / 2
        return (a, b, c, d) if self.shape[-1] in ("ymax", "bbox") else (a, b, a + c, b + d)

    def size(self, row: list[str]) -> tuple[float, float]:
        return text.declared_size(*self._number_cells(row, ("width", "height")))
