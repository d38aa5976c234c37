"""What tells one row from another, for dividing a split."""

from collections.abc import Iterator, Sequence
from typing import Any

from beam_tfrec.model import Rows


def row_ids(rows: Rows) -> Any:
    """A uint64 for each row, which depends on its values alone."""
    raise NotImplementedError


def separate(rows: Rows, choices: Any, splits: Sequence[str]) -> Iterator[Rows]:
    """The rows of each split, given each row's index into `splits`. All keep the `kinds`."""
    raise NotImplementedError
