"""A CSV file's rows as columns of text.

Arrow reads a block whose quoting is regular and whose rows are whole. Any other block is read by
the `csv` module, which is slower, but strict about quotation marks and exact about lines.
"""

import csv
import io
from collections.abc import Iterator
from itertools import chain, islice

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from beam_tfrec import limits
from beam_tfrec.formats.table.header import Header, read_header
from beam_tfrec.formats.table.text import Block
from beam_tfrec.model import Finding
from beam_tfrec.tables.chunk import Chunk, Faults, Role
from beam_tfrec.threads import map_ahead
from beam_tfrec.wording import plural

_NOTHING = Block(0, "")
_THREADS = 2


def _chunk(columns: list[pa.Array], header: Header, faults: Faults) -> Chunk:
    # Spreadsheets separate with semicolons where the comma is the decimal mark.
    role: Role = "comma_cells" if header.dialect.separator == ";" else "cells"
    named = dict(zip(header.names, columns, strict=True))
    return Chunk(named, len(columns[0]) + len(faults), dict.fromkeys(named, role), faults)


def _is_filler(cells: list[str], header: Header) -> bool:
    """Whether a row is empty, or is the header again, as where files were joined."""
    stripped = [cell.strip() for cell in cells]
    return not any(stripped) or (len(cells) > 1 and stripped == header.cells)


def _has_filler(columns: list[pa.Array], header: Header) -> bool:
    suspects = np.arange(len(columns[0]))
    for column, heading in zip(columns, header.cells or [""] * len(columns), strict=True):
        stripped = pc.utf8_trim_whitespace(column.take(suspects)).fill_null("")
        suspects = suspects[np.asarray(pc.is_in(stripped, pa.array(["", heading])))]
        if not len(suspects):
            return False
    return True


def read_regular(text: str, header: Header) -> Chunk | None:
    """The block's rows, unless it has anything that calls for `read_strictly`."""
    separator, data = header.dialect.separator, text.encode()
    if header.dialect.spaced or not separator.isascii() or text.startswith("\ufeff"):
        return None
    if b'"' in data:
        end = rf"\x{ord(separator):02x}\r\n"
        cell = rf'(?:"(?:[^"]|"")*"|[^"{end}][^{end}]*)?'
        if not pc.match_substring_regex(pa.array([data]), f"^{cell}(?:[{end}]{cell})*$")[0].as_py():
            return None
    try:
        table = pyarrow.csv.read_csv(
            pa.BufferReader(data),
            pyarrow.csv.ReadOptions(
                column_names=header.names, use_threads=False, block_size=len(data) + 1
            ),
            pyarrow.csv.ParseOptions(delimiter=separator, newlines_in_values=True),
            pyarrow.csv.ConvertOptions(
                column_types=dict.fromkeys(header.names, pa.string()),
                null_values=[""],
                strings_can_be_null=True,
            ),
        )
    except pa.ArrowInvalid:
        return None
    columns = [column.combine_chunks() for column in table.columns]
    return None if _has_filler(columns, header) else _chunk(columns, header, {})


def read_strictly(block: Block, header: Header, *, last: bool) -> tuple[Chunk, Block]:
    """The block's rows, and the start of one that goes on in the next block."""
    lines = io.StringIO(block.text, newline="").readlines()
    width, done = len(header.names), 0
    rows: list[list[str]] = []
    faults: Faults = {}

    def add(cells: list[str], fault: str | None = None) -> None:
        if not fault and _is_filler(cells, header):
            return
        if not fault and (len(cells) < width or any(map(str.strip, cells[width:]))):
            fault = f"has {plural(len(cells), 'cell')}, and the table {plural(width, 'column')}"
        if fault:
            faults[len(rows) + len(faults)] = "row_malformed", f"Line {block.line + done} {fault}"
        else:
            rows.append(cells)

    while done < len(lines):
        start, reader = done, header.dialect.reader(lines[x] for x in range(done, len(lines)))
        try:
            for cells in reader:
                add(cells)
                done = start + reader.line_num
        except csv.Error:
            if not last and start + reader.line_num == len(lines):
                if sum(map(len, lines[done:])) < limits.ROW_CHARACTERS:
                    break
            # Only its first line is given up, so that an open quote swallows no other row.
            if header.dialect.separator == "\t":  # many such files never quote
                add(lines[done].rstrip("\r\n").split("\t"))
            else:
                add([], "has a quotation mark that is not closed at the end of its cell")
            done += 1
    columns = [pa.array([row[x] or None for row in rows], pa.string()) for x in range(width)]
    return _chunk(columns, header, faults), Block(block.line + done, "".join(lines[done:]))


def _body(start: str, blocks: Iterator[Block], header: Header) -> Iterator[Block]:
    above = sum(map(len, islice(io.StringIO(start, newline=""), header.lines)))
    return chain([Block(1 + header.lines, start[above:])], blocks)


def csv_rows(start: str, blocks: Iterator[Block], source: str) -> Iterator[Chunk | Finding]:
    """The rows of a file's first block, and of the others."""
    csv.field_size_limit(max(csv.field_size_limit(), limits.ROW_CHARACTERS * 2))
    if (header := read_header(start, source)) is None:
        return
    yield from header.findings
    rest, body = _NOTHING, _body(start, blocks, header)
    # Reading ahead assumes that no row goes on from the block before, which is nearly always so.
    for block, ahead in map_ahead(lambda x: (x, read_regular(x.text, header)), body, _THREADS):
        whole = Block(rest.line, rest.text + block.text) if rest.text else block
        chunk, rest = read_regular(whole.text, header) if rest.text else ahead, _NOTHING
        if chunk is None:
            chunk, rest = read_strictly(whole, header, last=False)
        yield chunk
    yield read_strictly(rest, header, last=True)[0]
