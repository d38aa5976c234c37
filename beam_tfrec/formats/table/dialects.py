"""Telling how a CSV file is written, from its first lines."""

import csv
import io
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import dropwhile, islice, pairwise
from typing import Any, NamedTuple

from msgspec.structs import replace

from beam_tfrec.formats.shared.delimited import separator_of
from beam_tfrec.formats.table.heading import (
    DECLARED_SEPARATOR,
    Row,
    filled_rows,
    merged,
    uncommented,
)
from beam_tfrec.formats.table.layout import Dialect
from beam_tfrec.layout import PathMap
from beam_tfrec.options import Options
from beam_tfrec.tables.cells import is_number, kind_of
from beam_tfrec.wording import printable

_SAMPLE_ROWS = 200
_SENTENCE_WORDS = 5
_USUAL_LABEL = 9  # a text that is this often among the first rows is no heading
_COMMENT_MARKS = ("#", "%", "@")  # the last two as in ARFF
_YEAR = re.compile(r"(19|20)\d\d")
_UNIT = re.compile(
    r"[(\[].*[)\]]|[$€£¥%‰]|°.?|\w{1,4}/\w{1,3}|[kcmµn]?(m[23²³]?|[gsl]|Wh|Hz|Pa)|[km][LVAW]"
)
_PADDED_NUMBERS = re.compile(r"\d\.?  +-?\d")
# A list of ids has no minus sign, and no id starts with 0.
_DECIMAL_COMMA = re.compile(r"-\d+,(\d\d?|\d{4,})|\d+,0(\d|\d{3,})")


class Doubt(NamedTuple):
    """A question about a file's first lines, to be asked if the file is read."""

    text: str
    answers: dict[str, dict[str, object]]  # the flags for each meaning


class _Column(NamedTuple):
    top: str
    below: Sequence[str]  # without the missing values

    def has_word_over_values(self) -> bool:
        """Over numbers or booleans, or, with no digit of its own, over dates and the like."""
        if kind_of(self.top) != "text":
            return False
        values = sum(kind_of(cell) != "text" for cell in self.below)
        if not re.search(r"\d", self.top):
            values = max(values, sum(cell[0].isdigit() for cell in self.below))
        return 2 * values > len(self.below)

    def has_form_of_values(self) -> bool:
        """As one date or file name is like the next."""
        top, *below = (re.sub(r"\d+", "0", cell) for cell in (self.top, *self.below))
        is_boolean = kind_of(self.top) == "boolean"
        return is_boolean or ("0" in top and 2 * below.count(top) > len(below))

    def has_sentences(self) -> bool:
        top, *below = (len(x.split()) >= _SENTENCE_WORDS for x in (self.top, *self.below))
        return top and 2 * sum(below) > len(below)

    def has_label_again(self) -> bool:
        """Beside others: a survey's column for a tick holds its own name, and nothing else."""
        return self.below.count(self.top) > 1 < len(set(self.below))

    def has_odd_number(self) -> bool:
        """A whole number over none but fractions, or any number over none but words."""
        kinds = set(map(kind_of, self.below))
        return kinds == {"text"} or (kind_of(self.top) == "integer" and kinds == {"float"})


def _columns(top: Row, below: list[Row]) -> list[_Column]:
    width = len(top.cells)
    rows = [x.cells for x in below if x.reach <= width <= len(x.cells) and x.cells != top.cells]
    return [
        _Column(first, [cell for cell in rest if kind_of(cell) != "na"])
        for first, *rest in zip(top.cells, *rows, strict=False)
    ]


def _is_series(numbers: list[str]) -> bool:
    """As wavelengths or doses are, where they head columns."""
    values = [float(x) for x in numbers if kind_of(x) in ("integer", "float")]
    steps = [high - low for low, high in pairwise(values)]
    return len(steps) > 1 and min(steps) > 0 and (len(set(steps)) == 1 or len(steps) > 4)


def _are_numbers_names(numbered: list[_Column], words: set[str], first: str) -> bool | None:
    tops = [column.top for column in numbered]
    are_odd = 2 * sum(column.has_odd_number() for column in numbered) > len(numbered)
    below = [bool(_YEAR.fullmatch(cell)) for column in numbered for cell in column.below]
    if all(map(_YEAR.fullmatch, tops)) and 2 * sum(below) <= len(below):
        return True if len(tops) > 1 or words or are_odd else None
    # As pandas names columns, and leaves its index with no name.
    if (len(tops) > 1 or not first) and tops == list(map(str, range(len(tops)))):
        return True if words or are_odd or not first or len(tops) > 4 else None
    if words:
        return True if len(words) > len(tops) or _is_series(tops) else None
    return None if are_odd or _is_series(tops) else False


def _holds_names(columns: list[_Column]) -> bool | None:
    """Whether a first row is the heading, as it is by convention; None if it may be either."""
    words = {column.top for column in columns if column.has_word_over_values()}
    if numbered := [x for x in columns if is_number(x.top) or kind_of(x.top) == "padded"]:
        return _are_numbers_names(numbered, words, columns[0].top)
    formed = [column.has_form_of_values() for column in columns]
    if words:
        return True if len(words) > sum(formed) else None
    alike = sum(x or y.top in y.below for x, y in zip(formed, columns, strict=True))
    if any(column.has_label_again() for column in columns):  # and so a phrase is no name
        alike += sum(len(x.top.split()) > 2 and x.top not in x.below for x in columns)
    if 2 * alike > len(columns):
        return False
    return None if alike or any(column.has_sentences() for column in columns) else True


def _is_subheading(row: Row, below: list[Row]) -> bool:
    """Whether a row has no number, and units or several words above columns of numbers."""
    if any(kind_of(cell) not in ("text", "na") for cell in row.cells):
        return False
    words = [
        top
        for top, rest in _columns(row, below)
        if kind_of(top) == "text" and (_UNIT.fullmatch(top) or top[0].isalpha())
        if rest and all(kind_of(cell) not in ("text", "boolean") for cell in rest)
    ]
    filled = [cell for cell in row.cells if cell.strip("-")]
    are_units = all(map(_UNIT.fullmatch, filled))
    return len(set(words)) > 1 or (bool(words) and (are_units or words == filled != row.cells))


def _sample(text: str, dialect: Dialect, start: int = 1) -> list[Row]:
    return list(islice((x for x in filled_rows(text, dialect) if x.line >= start), _SAMPLE_ROWS))


def _without_comments(rows: list[Row]) -> list[Row]:
    return list(dropwhile(lambda row: row.cells[0].startswith(_COMMENT_MARKS), rows)) or rows


def _usual_width(rows: list[Row]) -> int:
    widths = Counter(len(row.cells) for row in rows)
    return max(widths, key=lambda width: (widths[width], width), default=0)


def _is_title(row: Row, after: list[Row], dialect: Dialect, width: int, reach: int) -> bool:
    """A title stops well short of the table's width. So may a comment, or it is above names."""
    first = row.cells[0]
    if first.startswith(_COMMENT_MARKS):
        if len(uncommented(row, dialect).cells) not in (width, reach):
            return True
    if first.startswith("#") and after and not any(map(is_number, row.cells + after[0].cells)):
        if any(column.has_word_over_values() for column in _columns(after[0], after[1:])):
            return not _UNIT.fullmatch(after[0].cells[-1])
    is_short = row.reach == 1 < min(width, reach) or 2 * row.reach < min(width, reach)
    return is_short and bool(first) and not is_number(first)


def _is_aligned(text: str) -> bool:
    """Whether spaces cut every line into as many cells, and most of those are numbers."""
    rows = _without_comments(_sample(text, Dialect(separator=" ", spaced=True)))
    if len({row.reach for row in rows}) > 1 or any(is_number(" ".join(x.cells)) for x in rows):
        return False
    cells = [cell for row in rows for cell in row.cells[: row.reach]]
    return 2 * sum(map(is_number, cells)) > len(cells) > len(rows)


def _separator(text: str, source: str) -> str:
    if declared := DECLARED_SEPARATOR.match(text):
        return declared[1]
    rows = _without_comments(_sample(text, Dialect(separator=(separator := separator_of(text)))))
    if _usual_width(rows) == 1 == len(rows[0].cells):  # one column shows none
        return " " if _is_aligned(text) else "\t" if ".tsv" in source.lower() else ","
    # Tabs may only align cells, as spaces do: then they are mixed with spaces, or doubled.
    is_padded = separator == "\t" and (
        len({row.reach for row in rows}) > 1
        or 2 * sum(any(map(_PADDED_NUMBERS.search, row.cells)) for row in rows) > len(rows)
    )
    return " " if is_padded and _is_aligned(text) else separator


def _never_quotes(text: str) -> bool:
    """Whether every line is a whole row, though some would be none if marks enclosed cells."""
    lines = [line for line in io.StringIO(text, newline="") if line.strip()]
    if len({line.count("\t") for line in lines}) > 1:
        return False
    try:
        for _ in Dialect(separator="\t").reader(lines):
            pass
    except csv.Error as error:
        return "end of data" not in str(error)  # the text may stop inside a cell
    return False


def decimal_mark(separator: str, cells: set[str]) -> str:
    """Spreadsheets separate with semicolons where the comma is decimal."""
    if separator != ";":
        return "," if any(map(_DECIMAL_COMMA.fullmatch, cells)) else "."
    kinds = {kind_of(x) for x in cells if not re.fullmatch(r"-?[1-9]\d{0,2}\.\d{3}", x)}
    return "." if "float" in kinds and kinds.isdisjoint(("comma", "point_groups")) else ","


def _shown(row: Row, source: str) -> str:
    return f"Line {row.line} of {source}, '{printable(', '.join(row.cells), 80)}',"


def _names_or_values(row: Row, source: str) -> Doubt:
    return Doubt(
        f"{_shown(row, source)} may hold names or values.",
        {
            "It names the columns.": {"header": row.line},
            "It is a row. The columns are column_1 and so on.": {"header": "none"},
        },
    )


def _title_or_heading(title: Row, row: Row, source: str) -> Doubt:
    one_column: dict[str, object] = {"header": title.line, "separator": "tab"}
    if kind_of(",".join(row.cells)) == "comma":
        one_column["decimal"] = ","
    return Doubt(
        f"{_shown(title, source)} may be a title or the heading.",
        {
            "It names the only column.": one_column,
            f"It is a title, and line {row.line} names the columns.": {"header": row.line},
            "It is a title, and the columns have no names.": {"header": "none"},
        },
    )


def _subheading_or_row(top: Row, second: Row, third: Row, source: str) -> Doubt:
    # pandas names its index in a line of its own.
    own = [top, second, *[third] * (third.reach == 1 and not top.cells[0] + second.cells[0])]
    name = printable(merged(own, len(top.cells))[-1])
    return Doubt(
        f"{_shown(second, source)} has words above columns of numbers.",
        {
            "It holds units: leave it out.": {"header": top.line, "first_row": second.end + 1},
            f"It is more of the heading: '{name}'.": {"header": f"{top.line}-{own[-1].line}"},
            "It alone names the columns.": {"header": second.line},
            "It is a row, and those columns are text.": {"header": top.line},
        },
    )


def _guess_heading(
    titles: list[Row], rows: list[Row], separator: str, source: str
) -> tuple[bool, Doubt | None]:
    """Whether the first of the rows is the heading, and what has to be asked."""
    first, *below = rows
    columns = _columns(first, below)
    holds_names = _holds_names(columns)
    # Joined files repeat their heading, but a list of labels repeats its first row too.
    repeats = sum(row.cells == first.cells for row in below)
    if holds_names and repeats > (len(columns) > 1):
        if not any(map(_Column.has_word_over_values, columns)):
            holds_names = False if len(columns) == 1 and repeats > _USUAL_LABEL else None
    if len(titles) == 1 and separator == "," and len((title := titles[0]).cells) == 1:
        # One column, whose values hold commas, looks the same.
        is_apart = title.cells[0].startswith("#") or (holds_names and title.end + 1 < first.line)
        is_apart = is_apart or (holds_names is False and len(columns) > 3)
        if not is_apart and not any(map(_Column.has_word_over_values, columns)):
            return False, _title_or_heading(title, first, source)
    if holds_names is None:
        return False, _names_or_values(first, source)
    if holds_names and len(below) > 1 and _is_subheading(below[0], below[1:]):
        return True, _subheading_or_row(first, below[0], below[1], source)
    return holds_names, None


def _given(flag: str | Mapping[str, str] | None, source: str) -> str | None:
    return PathMap(flag).get(source) if isinstance(flag, Mapping) else flag


def _from_heading_on(text: str, dialect: Dialect, start: int) -> tuple[list[Row], list[Row]]:
    """The titles, unless the line at which the table starts is known; and the rows after them."""
    if start:
        return [], _sample(text, dialect, start) or [Row(start, start, [""])]
    rows = _sample(text, dialect)
    body = _without_comments(rows)
    width, reach = _usual_width(body), max(row.reach for row in body)
    are_titles = (_is_title(x, rows[n + 1 :], dialect, width, reach) for n, x in enumerate(rows))
    count = next((n for n, is_title in enumerate(are_titles) if not is_title), 0)
    return rows[:count], rows[count:]


def _is_spaced(text: str, first: Row, dialect: Dialect) -> bool:
    lines = islice(io.StringIO(text, newline=""), first.line - 1, first.end)
    cells: list[str] = next(dialect.reader(lines, strict=False), [])
    return first.reach > 1 and all(cell.startswith(" ") for cell in cells[1:] if cell)


def guess_dialect(text: str, source: str, options: Options) -> tuple[Dialect, Doubt | None] | None:
    """None if the text holds no row."""
    separator = options.separator or _separator(text, source)
    is_unquoted = separator == "\t" and '"' in text and _never_quotes(text)
    quoting: Any = options.quoting or ("none" if is_unquoted else None)
    dialect = Dialect(separator=separator, spaced=separator == " ", quoting=quoting)
    if not any(filled_rows(text, dialect)):
        return None
    header, first_row = _given(options.header, source), int(_given(options.first_row, source) or 0)
    lines = list(map(int, re.findall(r"\d+", header or "")))
    start = lines[0] if lines else first_row if header else 0
    titles, rows = _from_heading_on(text, dialect, start)
    if _is_spaced(text, first := rows[0], dialect):
        dialect = replace(dialect, spaced=True)
        rows = _sample(text, dialect, first.line) or rows
    if dialect.separator == " ":
        rows[0] = uncommented(rows[0], dialect)
    has_heading, doubt = (
        (bool(lines), None) if header else _guess_heading(titles, rows, separator, source)
    )
    width = len(rows[0].cells) if has_heading else _usual_width(rows)
    dialect = replace(
        dialect,
        # A separator at the end of every line starts no column.
        width=max(1, min(width, max(row.reach for row in rows))),
        header=tuple(range(first.line, max([first.line, *lines]) + 1)) if has_heading else (),
        first_row=first_row or (None if has_heading or first.line == 1 else first.line),
        decimal=options.decimal or decimal_mark(separator, {x for row in rows for x in row.cells}),
        thousands=options.thousands or (options.decimal and ",.".replace(options.decimal, "")),
        empty_rows=options.empty_rows,
        footer=options.footer,
    )
    return dialect, None if first_row and has_heading else doubt
