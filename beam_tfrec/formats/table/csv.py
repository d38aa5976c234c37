"""A CSV file's rows as columns of text.

Arrow reads a block whose quoting is regular and whose rows are whole. Any other block is read by
the `csv` module, which is slower, but strict about quotation marks and exact about lines.
Of a large file, the regular blocks are only checked and counted here, and read by other workers.
"""

import codecs
import csv
import io
import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain, islice, repeat

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from beam_tfrec import limits
from beam_tfrec.findings import finding
from beam_tfrec.forks import usable_cores
from beam_tfrec.formats.table.heading import Heading
from beam_tfrec.formats.table.layout import Dialect
from beam_tfrec.formats.table.runs import Excerpt
from beam_tfrec.formats.table.text import Block, count_byte
from beam_tfrec.layout import question
from beam_tfrec.model import Finding
from beam_tfrec.tables.chunk import Chunk, Faults, Role
from beam_tfrec.threads import map_ahead
from beam_tfrec.wording import plural

_THREADS = 8  # more would wait for the one that reads the file
_PATTERN_COLUMNS = 100  # the pattern of a wider row would outgrow RE2's quick matcher
_TITLE_BYTES = 1000
_CELL_BYTES = 1 << 16  # a block ends before a cell that starts this near its end
csv.field_size_limit(max(csv.field_size_limit(), limits.ROW_CHARACTERS * 2))


def _fits(data: bytes, pattern: str) -> bool:
    return bool(pc.match_substring_regex(pa.array([data]), f"^{pattern}$")[0].as_py())


def _body(first: Block, blocks: Iterator[Block], first_row: int) -> Iterator[Block]:
    above = islice(io.StringIO(first.text, newline=""), first_row - 1)
    return chain([first.cut(len("".join(above).encode()))[1]], blocks)


def _before_open_quote(data: bytes) -> int:
    """Where the last row starts, if an odd number of marks suggests that it is unfinished."""
    end, marks = len(data), count_byte(data, '"')
    for line in reversed(data[-_CELL_BYTES:].splitlines(keepends=True)[1:]) if marks % 2 else ():
        end, marks = end - len(line), marks - line.count(b'"')
        if marks % 2 == 0:
            return end
    return len(data)


def _with_whole_rows(blocks: Iterator[Block], separator: str) -> Iterator[Block]:
    """Few blocks end in a cell, and none in a line that may be the title of the next's heading."""
    gap = re.escape(separator.encode())
    title = re.compile(rb"(?<![^\r\n])(?:(?!%b)[^\r\n])+(?:%b){2}(?:%b|\s)*\Z" % (gap, gap, gap))
    held = Block(1, b"")
    for block in blocks:
        whole, held = held.then(block), Block(1, b"")
        end = _before_open_quote(whole.data)
        if match := title.search(whole.data, max(0, end - _TITLE_BYTES), end):
            end = match.start()
        if end < len(whole.data):
            whole, held = whole.cut(end)
        yield whole
    if held.data:
        yield held


@dataclass
class CsvReader:
    """Reads one file."""

    source: str
    dialect: Dialect
    heading: Heading
    fillers: int = 0  # rows that were passed over, blank lines apart
    first_filler: int = 0  # its line

    @property
    def _may_not_quote(self) -> bool:
        """Many files between tabs never do."""
        return self.dialect.separator == "\t" and not self.dialect.quoting

    @property
    def _gap(self) -> str:
        return rf"\x{ord(self.dialect.separator):02x}"

    def _chunk(self, columns: list[pa.Array], faults: Faults) -> Chunk:
        role: Role = "comma_cells" if self.dialect.decimal == "," else "cells"
        named = dict(zip(self.heading.names, columns, strict=True))
        count, roles = len(columns[0]) + len(faults), dict.fromkeys(named, role)
        return Chunk(named, count, roles, faults, self.dialect.thousands)

    def _may_have_filler(self, columns: list[pa.Array]) -> bool:
        """Whether, by its first columns, a row may be empty, or the heading again."""
        suspects = np.arange(len(columns[0]))
        for column, name in zip(columns, self.heading.cells or repeat(""), strict=False):
            stripped = pc.utf8_trim_whitespace(column.take(suspects)).fill_null("")
            suspects = suspects[np.asarray(pc.is_in(stripped, pa.array(["", name])))]
            if not len(suspects):
                return False
        return True

    def _has_quotes(self, data: bytes) -> bool:
        return self.dialect.quoting != "none" and b'"' in data

    def _cell(self, start: str = "", unquotable: str = "") -> str:
        """The pattern of a cell that is not empty, and whose quoting is regular."""
        end, tab = rf"{self._gap}\r\n", r"\t" * self._may_not_quote
        unquoted = start or f'[^"{end}]'
        return f'(?:"{start}(?:[^"{tab}{unquotable}]|"")*"|{unquoted}[^{end}]*)'

    def _quotes_regularly(self, data: bytes) -> bool:
        cell = self._cell()
        return not self._has_quotes(data) or _fits(data, rf"{cell}?(?:[{self._gap}\r\n]{cell}?)*")

    def _has_a_row_a_line(self, data: bytes) -> bool:
        """All that a count needs, from the one pass that quotation marks call for anyway."""
        width, names = len(self.heading.names), self.heading.cells
        if width > _PATTERN_COLUMNS or not self._has_quotes(data):
            return False
        if names and max((x.partition('"')[0] for x in names), key=len).encode() in data:
            return False  # the heading may be there again
        first, other = (self._cell(start, r"\r\n") for start in (rf"[^\W{self._gap}]", ""))
        return _fits(data, rf"(?:{first}(?:{self._gap}{other}?){{{width - 1}}}\r?\n)*")

    def _columns(self, data: bytes, count: int | None = None) -> list[pa.Array]:
        """The first `count` of them. Arrow checks each row's width all the same."""
        names = self.heading.names
        table = pyarrow.csv.read_csv(
            pa.BufferReader(data),
            pyarrow.csv.ReadOptions(
                column_names=names, use_threads=False, block_size=len(data) + 1
            ),
            pyarrow.csv.ParseOptions(
                delimiter=self.dialect.separator,
                quote_char=self.dialect.quoting != "none" and '"',
                newlines_in_values=True,
                ignore_empty_lines=len(names) > 1,
            ),
            pyarrow.csv.ConvertOptions(
                check_utf8=False,  # a block is
                column_types=dict.fromkeys(names, pa.string()),
                null_values=[""],
                strings_can_be_null=True,
                include_columns=names[:count],
            ),
        )
        return [x.chunk(0) if x.num_chunks == 1 else x.combine_chunks() for x in table.columns]

    def _read_checked(self, block: Block) -> list[Chunk]:
        return [self._chunk(self._columns(block.data), {})]

    def read_regular(self, block: Block) -> Chunk | Excerpt | None:
        """The block's rows, unless it has anything that calls for `read_strictly`."""
        dialect, data = self.dialect, block.data
        if dialect.spaced or not dialect.separator.isascii() or data.startswith(codecs.BOM_UTF8):
            return None
        if block.file and self._has_a_row_a_line(data):
            return block.excerpt(count_byte(data, "\n"), self._read_checked)
        if not self._quotes_regularly(data):
            return None
        try:
            # One column gives the count, and mostly shows that no row is empty or a heading.
            columns = self._columns(data, 1 if block.file else None)
        except pa.ArrowInvalid:
            return None
        if self._may_have_filler(columns) and self._may_have_filler(self._columns(data)):
            return None
        if block.file:
            return block.excerpt(len(columns[0]), self._read_checked)
        return self._chunk(columns, {})

    def _check_quoting(self, lines: list[str], first: int) -> None:
        """Asks if the lines of one row would each be a row, were quotation marks text."""
        tabs = len(self.heading.names) - 1
        if self._may_not_quote and tabs and all(x.count("\t") == tabs for x in lines if x.strip()):
            answers = [
                ("--quoting=none", "Quotation marks are text, and each line is a row."),
                ("--quoting=csv", "They enclose a cell, which may have several lines."),
            ]
            span = f"Lines {first} to {first + len(lines) - 1} of {self.source}"
            raise question(f"{span} may be one row or {len(lines)}.", answers)

    def _ask_empty(self, line: int) -> Exception:
        answers = [
            ("--empty_rows=skip", "Empty rows are spacing."),
            ("--empty_rows=keep", "Each is a row whose values are all missing."),
        ]
        return question(f"Line {line} of {self.source} may be a row with no values.", answers)

    def _pass_over(self, line: int) -> None:
        self.fillers, self.first_filler = self.fillers + 1, min(self.first_filler or line, line)

    def read_strictly(self, block: Block, *, last: bool) -> tuple[Chunk, Block]:
        """The block's rows, and the start of one that goes on in the next block."""
        lines = io.StringIO(block.text, newline="").readlines()
        width, done = len(self.heading.names), 0
        rows: list[list[str]] = []
        faults: Faults = {}
        empty: list[tuple[int, int]] = []  # each such row's line, and how many rows precede it

        def reject(fault: str) -> None:
            faults[len(rows) + len(faults)] = "row_malformed", f"Line {block.line + done} {fault}"

        def add(cells: list[str]) -> None:
            stripped = [cell.strip() for cell in cells]
            if len(cells) > 1 and stripped == self.heading.cells:
                is_last = rows and len(rows) + len(faults) - 1 not in faults
                if is_last and width > 2 and not any(map(str.strip, rows[-1][1:])):
                    rows.pop()  # the title above a further table
                    self._pass_over(block.line + done - 1)
                self._pass_over(block.line + done)
            elif any(stripped) and (len(cells) < width or any(stripped[width:])):
                reject(f"has {plural(len(cells), 'cell')}, and the table {plural(width, 'column')}")
            elif any(stripped):
                rows.append(cells)
            elif len(cells) >= width or width == 1:
                # Of one column, pandas writes a missing value as "", to tell it from a blank line.
                is_marked = width == 1 and cells == [""]
                if self.dialect.empty_rows == "keep" or (is_marked and not self.dialect.empty_rows):
                    rows.append(cells or [""])
                else:
                    empty.append((block.line + done, len(rows)))

        while done < len(lines):
            start, reader = done, self.dialect.reader(lines[x] for x in range(done, len(lines)))
            try:
                for cells in reader:
                    if (end := start + reader.line_num) > done + 1:
                        self._check_quoting(lines[done:end], block.line + done)
                    add(cells)
                    done = end
            except csv.Error:
                if not last and start + reader.line_num == len(lines):
                    if sum(map(len, lines[done:])) < limits.ROW_CHARACTERS:
                        break
                # Only its first line is given up, so that an open quote swallows no other row.
                if self._may_not_quote:
                    add(lines[done].rstrip("\r\n").split("\t"))
                else:
                    reject("has a quotation mark that is not closed at the end of its cell")
                done += 1
        columns = [pa.array([row[x] or None for row in rows], pa.string()) for x in range(width)]
        # An empty row is spacing, unless it is among the rows and no column is always filled.
        if empty and empty[0][1] < len(rows) and not self.dialect.empty_rows:
            if width == 1 or all(column.null_count for column in columns):
                raise self._ask_empty(empty[0][0])
        for line, _ in empty:
            self._pass_over(line)
        return self._chunk(columns, faults), block.cut(len("".join(lines[:done]).encode()))[1]

    def rows(self, first: Block, blocks: Iterator[Block]) -> Iterator[Chunk | Excerpt | Finding]:
        """The rows of the file's first block, and of the others."""
        yield from self.heading.findings
        body = _with_whole_rows(
            _body(first, blocks, self.heading.first_row), self.dialect.separator
        )
        rest, threads = Block(1, b""), min(_THREADS, usable_cores())
        # Reading ahead assumes that no row goes on from the block before, as few do.
        for block, ahead in map_ahead(lambda x: (x, self.read_regular(x)), body, threads):
            whole = rest.then(block)
            rows, rest = self.read_regular(whole) if rest.data else ahead, Block(1, b"")
            if rows is None:
                rows, rest = self.read_strictly(whole, last=False)
            yield rows
        yield self.read_strictly(rest, last=True)[0]
        if self.fillers:
            which = f"{plural(self.fillers, 'row')}, from line {self.first_filler}"
            yield finding(
                "row_ignored",
                self.source,
                f"Ignored as empty, or as a heading or its title: {which}",
            )
