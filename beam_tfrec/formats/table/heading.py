"""The first lines of a CSV file, and the names that they give its columns."""

import io
import re
from collections.abc import Iterator, Sequence
from itertools import takewhile, zip_longest
from typing import NamedTuple

from beam_tfrec.errors import DatasetError
from beam_tfrec.findings import finding
from beam_tfrec.formats.table.layout import Dialect
from beam_tfrec.model import Finding
from beam_tfrec.wording import plural, printable

DECLARED_SEPARATOR = re.compile(r'"?sep=([^\r\n"])"?[,;\t]*[\r\n]')  # Excel's first line
# As numpy.savetxt starts a heading. The # of `#,name` and of `# of rooms` is a word.
_COMMENT_MARK = re.compile(r"#+\s*(?!of\b)(?=[^\W\d])")


class Row(NamedTuple):
    line: int
    end: int  # its last line
    cells: list[str]  # with no spaces around them

    @property
    def reach(self) -> int:
        """How many cells there are up to the last that holds something."""
        return max((number for number, cell in enumerate(self.cells, 1) if cell), default=0)


class Heading(NamedTuple):
    names: list[str]
    cells: list[str]  # of its first line, as written; none if the file has no heading
    first_row: int  # its line
    findings: list[Finding]


def uncommented(row: Row, dialect: Dialect) -> Row:
    """A heading without the # that hides it from programs, unless other names have one too."""
    first, *others = row.cells
    if dialect.separator == " " and first == "#" and others:
        return row._replace(cells=[name.removesuffix(",") for name in others])
    if (mark := _COMMENT_MARK.match(first)) and not any(x.startswith("#") for x in others):
        return row._replace(cells=[first[mark.end() :], *others])
    return row


def filled_rows(text: str, dialect: Dialect) -> Iterator[Row]:
    reader, end = dialect.reader(io.StringIO(text, newline=""), strict=False), 0
    for cells in reader:
        row = Row(end + 1, end := reader.line_num, [cell.strip() for cell in cells])
        if any(row.cells) and not (row.line == 1 and DECLARED_SEPARATOR.match(text)):
            yield row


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


def merged(rows: list[Row], width: int) -> list[str]:
    """Each name under its group, as `price/max`. A group is written above its first column."""
    names, left = [], [""] * len(rows)
    for _, *parts in zip_longest(range(width), *(x.cells[:width] for x in rows), fillvalue=""):
        left = [str(own or (left[n] if any(parts[n + 1 :]) else "")) for n, own in enumerate(parts)]
        names.append("/".join(filter(None, left)))
    return names


def _passed_over(code: str, rows: list[Row], source: str) -> list[Finding]:
    if not rows:
        return []
    start = printable(" ".join(filter(None, rows[0].cells)), 60)
    detail = f"Ignored {plural(len(rows), 'line')}, from line {rows[0].line}: '{start}'"
    return [finding(code, source, detail)]


def read_heading(text: str, dialect: Dialect, source: str) -> Heading:
    last = max((*dialect.header, (dialect.first_row or 1) - 1))
    above = list(takewhile(lambda row: row.line <= last, filled_rows(text, dialect)))
    own = [row for row in above if row.line in dialect.header]
    if not dialect.header:
        names = [f"column_{number + 1}" for number in range(dialect.width)]
        return Heading(names, [], last + 1, _passed_over("title_ignored", above, source))
    if not own:
        raise DatasetError(f"{source} has no heading in line {dialect.header[0]}.")
    bare = [uncommented(row, dialect) for row in own]
    width = max(dialect.width, *(row.reach for row in bare))
    names, findings = distinct_names(merged(bare, width), source)
    if bare != own:
        detail = f"The # before '{printable(names[0])}' marks the heading, and is left out"
        findings.append(finding("column_renamed", source, detail))
    findings += _passed_over("title_ignored", [x for x in above if x.line < own[0].line], source)
    between = [row for row in above if row.line > own[0].line and row not in own]
    findings += _passed_over("units_ignored", between, source)
    return Heading(
        names, merged(own[:1], max(width, own[0].reach)), max(last, own[-1].end) + 1, findings
    )
