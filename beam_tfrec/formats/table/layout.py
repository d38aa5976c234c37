"""Which files make each split of a table, and how those of text are written."""

import csv
from collections.abc import Iterable, Iterator
from typing import Annotated, Any, Literal

from msgspec import Meta, Struct

from beam_tfrec.layout import Layout, some_paths

_Count = Annotated[int, Meta(ge=1, le=1_000_000)]
_DIALECTS_SHOWN = 4


class Dialect(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """How a CSV file is written. What is None is asked, if it turns out to matter."""

    separator: Annotated[str, Meta(pattern=r'^[^"\r\n]\Z')] = ","
    spaced: bool = False  # whether a space follows each separator
    quoting: Literal["csv", "none"] | None = None
    width: _Count = 1  # a heading with more names makes the table wider
    header: tuple[_Count, ...] = (1,)  # the lines that name the columns
    first_row: _Count | None = None  # its line, unless that follows the heading
    decimal: Literal[".", ","] = "."
    thousands: Literal[".", ",", "none"] | None = None
    empty_rows: Literal["skip", "keep"] | None = None
    footer: Literal["skip", "skip_totals", "keep"] | None = None

    def reader(self, lines: Iterable[str], *, strict: bool = True) -> Any:
        return csv.reader(
            (x.replace("\t", " ") for x in lines) if self.separator == " " else lines,
            delimiter=self.separator,
            skipinitialspace=self.spaced,
            quoting=csv.QUOTE_NONE if self.quoting == "none" else csv.QUOTE_MINIMAL,
            strict=strict,
        )

    def describe(self) -> str:
        lines = " and ".join(map(str, self.header))
        parts = (
            f"separator {self.separator!r}",
            f"heading in line {lines}" if lines else "no heading",
            self.first_row and f"rows from line {self.first_row}",
            f"decimal mark {self.decimal!r}",
            self.thousands in (".", ",") and f"thousands mark {self.thousands!r}",
            self.quoting == "none" and "quotation marks are text",
            self.empty_rows == "keep" and "empty rows kept",
            self.footer and f"footer: {self.footer}",
        )
        return ", ".join(part for part in parts if isinstance(part, str))


class TableLayout(Layout, frozen=True, kw_only=True, tag="table"):
    extensions: list[str] = []  # of the files that are read in a split's folders
    dialects: dict[str, Dialect] = {}  # for CSV files, or their folders
    joined: dict[str, list[str]] = {}  # files that hold more columns of this one's rows
    columns: dict[str, list[str]] = {}  # that each of a split's files has to have
    file_column: str | None = None  # that is added, and holds the name of each row's file

    def paths(self) -> Iterator[str]:
        yield from super().paths()
        yield from (path for paths in self.joined.values() for path in paths)

    def describe(self) -> Iterator[tuple[str, str]]:
        yield from super().describe()
        if self.joined:
            pairs = (" + ".join([name, *others]) for name, others in self.joined.items())
            yield "Joined by row", "; ".join(pairs)
        if self.file_column:
            yield "Added column", f"'{self.file_column}', the name of each row's file"
        paths: dict[str, list[str]] = {}
        for path, dialect in sorted(self.dialects.items()):
            paths.setdefault(dialect.describe(), []).append(path)
        for number, (text, own) in enumerate(list(paths.items())[:_DIALECTS_SHOWN]):
            yield (
                f"CSV ({number + 1})" if number else "CSV",
                (text if "" in own else f"{some_paths(own)}: {text}"),
            )
