"""`Sample.extra`, typed and encoded as the columns of a table are."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import msgspec
from msgspec.structs import replace

from beam_tfrec.errors import DatasetError
from beam_tfrec.model import Rows, Sample
from beam_tfrec.options import Options
from beam_tfrec.tables.chunk import Role, pack, unpack
from beam_tfrec.tables.encode import Watcher, encode_rows
from beam_tfrec.tables.examine import examine
from beam_tfrec.tables.kinds import Seen
from beam_tfrec.tables.python_rows import UnfitValueError, rows_of


def _runs(samples: Sequence[Sample]) -> Iterable[list[int]]:
    """The indexes of the samples whose values are read alike; a list's in the order of its rows."""
    runs = defaultdict(list)
    for index, sample in enumerate(samples):
        cells = sample.cells
        runs[cells and (sample.source, replace(cells, row=0))].append((cells and cells.row, index))
    return ([index for _, index in sorted(run)] for run in runs.values())


def _as_rows(run: Sequence[Sample], options: Options) -> Rows:
    cells = run[0].cells
    try:
        rows = rows_of(
            [sample.extra for sample in run],
            run[0].source if cells else "extra",
            schema=options.schema,
        )
    except UnfitValueError as error:
        raise DatasetError(f"The `extra` of {run[error.row].title}: {error}.") from None
    if cells:
        chunk = unpack(rows.data)
        role: Role = "comma_cells" if cells.decimal == "," else "cells"
        chunk.roles |= dict.fromkeys(cells.keys, role)
        chunk.thousands = cells.thousands
        rows = replace(rows, data=pack(chunk))
    return examine(rows, options)


def kinds(samples: Sequence[Sample], options: Options) -> Iterator[tuple[str, str]]:
    """As `Rows.kinds`. An example of a list's cells has its row in that list."""
    for indexes in _runs(samples):
        run = [samples[index] for index in indexes]
        for name, text in _as_rows(run, options).kinds:
            seen = msgspec.json.decode(text, type=Seen)
            if seen.row and (cells := run[seen.row - 1].cells):
                seen = seen._replace(row=cells.row)
            yield name, msgspec.json.encode(seen).decode()


def encode(
    samples: Sequence[Sample],
    columns: dict[str, dict[str, Any]],
    options: Options,
    watch: Watcher = lambda *_: None,
) -> list[bytes | str]:
    """For each sample, an Example of its `extra`; or why one of the values cannot be stored."""
    encoded: dict[int, bytes | str] = {}
    for indexes in _runs(samples):
        rows = _as_rows([samples[index] for index in indexes], options)
        records, findings = encode_rows(rows, columns, options, watch)
        # A finding starts with the row's number in this batch, which means nothing to the user.
        causes = (finding.message.partition(": ")[2].rpartition(". ")[0] for finding in findings)
        for index, record in zip(indexes, records.to_pylist(), strict=True):
            encoded[index] = next(causes) if record is None else record
    return [encoded[index] for index in range(len(samples))]
