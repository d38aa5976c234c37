"""A row of totals at the end of a CSV file, which is no example."""

import re
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from beam_tfrec.errors import DatasetError
from beam_tfrec.findings import finding
from beam_tfrec.model import Finding
from beam_tfrec.tables import cells
from beam_tfrec.tables.chunk import Chunk
from beam_tfrec.wording import plural, printable

_LABEL = re.compile(
    r"(?i)((grand )?total[se]?|sum(me)?|all|average|mean|gesamt(ergebnis)?|totaal|итого|合计|合計)"
    r"( général| general| \(.*\))?:?"
)
_AROUND_NUMBERS = "$€£¥% \xa0"
_FOOTNOTES = 10


class _Suspect(NamedTuple):
    place: int  # among the rows that its chunk's columns hold
    label: tuple[str, str] | None  # its column and its text
    numbers: dict[str, str]


def _suspect(chunk: Chunk) -> _Suspect | None:
    """The last row above any footnotes, if it has a name like Total, or it alone has no name."""
    first = next(iter(chunk.columns.values()))
    for place in range(len(first))[::-1][: _FOOTNOTES + 1]:
        row = {x: (y[place].as_py() or "").strip(_AROUND_NUMBERS) for x, y in chunk.columns.items()}
        numbers = {name: cell for name, cell in row.items() if cells.is_number(cell)}
        words = [(name, cell) for name, cell in row.items() if cell and name not in numbers]
        if numbers and words and _LABEL.fullmatch(words[0][1]):
            return _Suspect(place, words[0], numbers)
        if numbers and not words and first.null_count == 1 and not first[place].is_valid:
            return _Suspect(place, None, numbers)
        if numbers or len(words) > 1:
            break
    return None


def _readings(column: pa.Array) -> NDArray[np.float64]:
    """A column's numbers twice: with 1,250 and 1.250 as fractions, and as thousands."""
    bare = pc.utf8_trim(column, _AROUND_NUMBERS)
    numbers = bare.filter(cells.are_numbers(bare, decimal_comma=True))
    both = map(cells.doubles, (numbers, cells.as_thousands(numbers, ".,")))
    return np.nan_to_num([x.to_numpy(zero_copy_only=False) for x in both], posinf=0, neginf=0)


def _is_total(row: _Suspect, table: Iterable[Chunk | Finding], where: str) -> bool:
    """Whether most of the row's numbers are their columns' sums. An error if that is in doubt."""
    own = _readings(pa.array(row.numbers.values()))
    sums, terms, namesakes = -own, -np.count_nonzero(own[:1], axis=0), -1  # less the row itself
    for chunk in (x for x in table if isinstance(x, Chunk)):
        for place, name in enumerate(row.numbers):
            values = _readings(chunk.columns[name])
            sums[:, place] += values.sum(axis=1)
            terms[place] += np.count_nonzero(values[0])
        if row.label:
            names = pc.utf8_trim(chunk.columns[row.label[0]], _AROUND_NUMBERS)
            namesakes += pc.equal(names, row.label[1]).true_count
    if namesakes > 0 or not terms.any():  # a category, as in Male, Female and Total for each year
        return False
    # A spreadsheet adds its numbers before it rounds them.
    decimals = (re.search(r"[.,](\d+)$", number) for number in row.numbers.values())
    slack = np.array([10.0 ** -len(x[1]) if x else 0 for x in decimals]) * terms**0.5
    agree = (abs(sums - own) <= slack + 1e-9 * abs(own)).any(axis=0) & (terms > 1) & (own[0] != 0)
    are_sums = 2 * agree.sum() > np.count_nonzero(own[0])
    if are_sums and (row.label or agree.sum() > 1):
        return True
    if are_sums or row.label:
        raise DatasetError(
            f"{where} may hold totals or averages, but its numbers do not prove it. If it does, "
            "remove it; if it is an example, move it up."
        )
    return False


def _above(chunk: Chunk, rows: int) -> Chunk:
    """The chunk's first rows, and all of its faults."""
    gone = chunk.places()[rows:]
    faults = {x - int(gone.searchsorted(x)): fault for x, fault in chunk.faults.items()}
    columns = {name: column[:rows] for name, column in chunk.columns.items()}
    return Chunk(columns, chunk.count - len(gone), chunk.roles, faults)


def without_total(
    table: Iterable[Chunk | Finding], again: Callable[[], Iterable[Chunk | Finding]], source: str
) -> Iterator[Chunk | Finding]:
    """Only a table that ends in a suspect row is read again, to add up its columns."""
    held: list[Chunk | Finding] = []  # from the suspect's chunk on
    found, rows = None, 0
    for item in table:
        if isinstance(item, Chunk):
            if item.count > len(item.faults):
                yield from held
                held = []
                found = (row, item, rows) if (row := _suspect(item)) else None
            rows += item.count
        if found:
            held.append(item)
        else:
            yield item
    if found:
        row, chunk, before = found
        name = f" ('{printable(row.label[1], 40)}')" if row.label else ""
        where = f"row {before + int(chunk.places()[row.place]) + 1:,}{name}"
        if _is_total(row, again(), f"{source}: {where}"):
            held[0] = _above(chunk, row.place)
            notes = len(chunk.places()) - row.place - 1
            below = f", and {plural(notes, 'footnote')}" if notes else ""
            detail = f"Ignored {where}, which holds the sums of the rows above{below}"
            yield finding("total_ignored", source, detail)
    yield from held
