"""Python dicts as a run of rows."""

from collections.abc import Mapping, Sequence
from typing import Any

import pyarrow as pa

from beam_tfrec.model import Rows
from beam_tfrec.tables.chunk import from_columns, pack
from beam_tfrec.tables.columns import plain_columns


class UnfitValueError(ValueError):
    """A value that no feature can hold. The caller knows what to call its row."""

    def __init__(self, row: int, cause: str) -> None:
        super().__init__(cause)
        self.row = row


def rows_of(
    dicts: Sequence[Mapping[str, Any]], source: str, first: int = 0, split: str = ""
) -> Rows:
    """Not yet examined. The dataset's types do not depend on how dicts are grouped into runs."""
    names = sorted({name for row in dicts for name in row})
    columns = (x for n in names for x in plain_columns(n, pa.array([row.get(n) for row in dicts])))
    return Rows(
        source, split, first, len(dicts), pack(from_columns(columns, len(dicts), {}, source))
    )
