"""The range and the gaps of a column, from the values that are about to be encoded."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from beam_tfrec.report.tally import COLUMNS, Tally

_CHARACTERS = 41  # one more than the page shows, so that it can tell a text that was cut


def measure_column(tally: Tally, key: str, values: pa.Array, offsets: NDArray[np.int64]) -> None:
    """`offsets` say where each row starts among the values. A gap has no value, or a lone NaN."""
    if len(tally.counts) >= 2 * COLUMNS and ("", "rows", key) not in tally.counts:
        return
    gaps = np.count_nonzero(offsets[1:] == offsets[:-1])
    measure = "value"
    if pa.types.is_floating(values.type):
        if (is_nan := np.isnan(values.to_numpy())).any():
            gaps += np.count_nonzero(is_nan[offsets[:-1][np.diff(offsets) == 1]])
            values = values.filter(~is_nan)
    elif pa.types.is_binary(values.type):
        measure, values = "bytes", pc.binary_length(values)
    tally.count("", "rows", key, len(offsets) - 1)
    tally.count("", "gaps", key, int(gaps))
    if len(values) and pa.types.is_string(values.type):
        low, high = (x.as_py()[:_CHARACTERS] for x in pc.min_max(values).values())
        tally.widen_column(key, "text", low, high)
    elif len(values):
        numbers = values.to_numpy()
        # Adding 0 turns -0.0 into 0.0: either could otherwise come first.
        tally.widen_column(key, measure, numbers.min().item() + 0, numbers.max().item() + 0)
