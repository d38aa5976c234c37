"""How a CSV file is written, and what its columns are called, from its first lines."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Any, NamedTuple

from beam_tfrec.findings import finding
from beam_tfrec.formats.shared.delimited import separator_of
from beam_tfrec.formats.table.subheader import merged, subheader
from beam_tfrec.model import Finding
from beam_tfrec.tables.cells import is_number, kind_of
from beam_tfrec.wording import plural, printable

_SAMPLE_ROWS = 200
_DECLARED = re.compile(r'"?sep=([^\r\n"])"?[,;\t]*[\r\n]')  # Excel's first line


class Dialect(NamedTuple):
    separator: str
    spaced: bool = False  # whether a space follows each separator

    def reader(self, lines: Iterator[str], *, strict: bool = True) -> Any:
        return csv.reader(
            lines, delimiter=self.separator, skipinitialspace=self.spaced, strict=strict
        )


class Header(NamedTuple):
    dialect: Dialect
    cells: list[str]  # as written; empty if the file has no header
    names: list[str]
    lines: int  # before the first row of data
    findings: list[Finding]


class _Row(NamedTuple):
    before: int  # lines of the file
    end: int
    cells: list[str]

    @property
    def reach(self) -> int:
        """How many cells there are up to the last that holds something."""
        return max((place for place, cell in enumerate(self.cells, 1) if cell.strip()), default=0)


def _sample(text: str, dialect: Dialect) -> list[_Row]:
    def rows() -> Iterator[_Row]:
        reader, before = dialect.reader(io.StringIO(text, newline=""), strict=False), 0
        for cells in reader:
            yield _Row(before, reader.line_num, cells)
            before = reader.line_num

    return list(islice((row for row in rows() if row.reach), _SAMPLE_ROWS))


def _usual_width(rows: list[_Row]) -> int:
    widths = Counter(len(row.cells) for row in rows)
    return max(widths, key=lambda width: (widths[width], width), default=0)


def _is_title(row: _Row, width: int, reach: int) -> bool:
    """A title or a comment stops well short of the table's width."""
    first = row.cells[0].strip()
    if first.startswith("#") and len(row.cells) != width:
        return True
    is_short = row.reach == 1 < min(width, reach) or 2 * row.reach < min(width, reach)
    return is_short and bool(first) and not is_number(first)


def _heads_numbers(top: str, rest: list[str]) -> bool:
    is_word = kind_of(top) not in ("na", "padded") and not is_number(top)
    return is_word and 2 * sum(map(is_number, rest)) > len(rest)


def _is_data(first: list[str], below: list[_Row]) -> bool:
    """Whether a first row holds values: numbers, or categories that recur in their columns."""
    rows = ([cell.strip() for cell in row.cells] for row in below)
    others = [row for row in rows if len(row) == len(first) and row != first]
    columns = [(top, rest) for top, *rest in zip(first, *others, strict=True)]
    if any(_heads_numbers(top, rest) for top, rest in columns):
        return False
    numbers = [cell for cell in first if is_number(cell)]
    if not numbers:
        return 2 * sum(bool(top) and top in rest for top, rest in columns) > len(first)
    counts_up = numbers == list(map(str, range(len(numbers))))  # as pandas names columns
    are_years = all(re.fullmatch(r"(19|20)\d\d", number) for number in numbers)
    if len(numbers) > 1 and (counts_up or are_years):
        return False
    under_numbers = {kind_of(x) for top, rest in columns if is_number(top) for x in rest}
    return not (are_years and under_numbers - {"na"} == {"text"})


def _whole_header(
    names: list[str], end: int, below: list[_Row], source: str
) -> tuple[list[str], int, list[Finding]]:
    """The names, the header's last line and the findings, with any second row taken in."""
    if not below or len(below[0].cells) < len(names):
        return names, end, []
    second, *rest = below
    lower, line = [cell.strip() for cell in second.cells[: len(names)]], second.before + 1
    holds = subheader(names, lower, [row.cells for row in rest], f"{source}: line {line}")
    if holds is None:
        return names, end, []
    if holds == "units":
        detail = f"Ignored the units in line {line}: {printable(' '.join(filter(None, lower)), 80)}"
        return names, second.end, [finding("units_ignored", source, detail)]
    names = merged(names, lower)
    if not names[0] and rest[0].reach == 1:  # pandas names its index in a third row
        names[0], second = rest[0].cells[0].strip(), rest[0]
    detail = f"The header goes on to line {second.end}, with names such as '{printable(names[-1])}'"
    return names, second.end, [finding("header_merged", source, detail)]


def distinct_names(given: Sequence[str], source: str) -> tuple[list[str], list[Finding]]:
    """A name of its own for each column, and a finding for each that had none."""
    names: dict[str, None] = {}
    taken, findings = set(given), []
    for number, wanted in enumerate(given, 1):
        name = wanted
        if not name or name in names:
            name = f"{wanted or 'column'}_{number}"
            while name in taken:
                name += "_"
            taken.add(name)
            fault = "repeats a name" if wanted else "has no name"
            detail = f"Column {number} {fault}, and is called '{printable(name)}'"
            findings.append(finding("column_renamed", source, detail))
        names[name] = None
    return list(names), findings


def read_header(text: str, source: str) -> Header | None:
    """None if the text holds no row."""
    declared = _DECLARED.match(text)
    dialect = Dialect(declared[1] if declared else separator_of(text))
    rows = _sample(text, dialect)[bool(declared) :]
    if not declared and _usual_width(rows) == 1 == len(rows[0].cells):
        dialect = Dialect("\t" if ".tsv" in source.lower() else ",")  # one column shows none
        rows = _sample(text, dialect)
    if not rows:
        return None
    width, reach = _usual_width(rows), max(row.reach for row in rows)
    titles = next((n for n, row in enumerate(rows) if not _is_title(row, width, reach)), 0)
    first, findings = rows[titles], []
    if titles:
        detail = (
            f"{plural(titles, 'line')} above the table, from '{printable(rows[0].cells[0], 40)}'"
        )
        findings.append(finding("title_ignored", source, f"Ignored {detail}"))
    if len(first.cells) > 1 and all(cell.startswith(" ") for cell in first.cells[1:] if cell):
        dialect = dialect._replace(spaced=first.reach > 1)
        first = next(row for row in _sample(text, dialect) if row.before == first.before)
    cells = [cell.strip() for cell in first.cells]
    # A separator at the end of every line starts no column.
    names = cells[: max(reach, first.reach)]
    below = rows[titles + 1 :]
    if _is_data(cells, below):
        names = [f"column_{number}" for number in range(1, min(width, reach) + 1)]
        findings.append(finding("header_missing", source, f"Line {first.before + 1} holds values"))
        return Header(dialect, [], names, first.before, findings)
    whole, end, found = _whole_header(names, first.end, below, source)
    unique, renamed = distinct_names(whole, source)
    return Header(dialect, names, unique, end, findings + found + renamed)
