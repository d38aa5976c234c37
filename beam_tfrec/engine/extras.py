"""`Sample.extra`, typed and encoded as the columns of a table are."""

from collections.abc import Sequence
from typing import Any

from beam_tfrec.errors import DatasetError
from beam_tfrec.model import Rows, Sample
from beam_tfrec.options import Options
from beam_tfrec.tables.encode import encode_rows
from beam_tfrec.tables.examine import examine
from beam_tfrec.tables.python_rows import UnfitValueError, rows_of


def as_rows(samples: Sequence[Sample], options: Options) -> Rows:
    try:
        return examine(rows_of([sample.extra for sample in samples], "extra"), options)
    except UnfitValueError as error:
        raise DatasetError(f"The `extra` of {samples[error.row].title}: {error}.") from None


def encode(
    samples: Sequence[Sample], columns: dict[str, dict[str, Any]], options: Options
) -> list[bytes | str]:
    """For each sample, an Example of its `extra`; or why one of the values cannot be stored."""
    records, findings = encode_rows(as_rows(samples, options), columns, options)
    # A finding starts with the row's number in this batch, which means nothing to the user.
    causes = (finding.message.partition(": ")[2].rpartition(". ")[0] for finding in findings)
    return [next(causes) if record is None else record for record in records.to_pylist()]
