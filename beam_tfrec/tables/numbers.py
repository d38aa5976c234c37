"""Any column's values as int64 or float32, and which of them these types cannot hold."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from beam_tfrec.tables import cells
from beam_tfrec.tables.columns import as_text

Doubles = NDArray[np.float64]
# From here on, a double rounds to a float32 infinity.
_FLOAT32_END = 2.0**128 - 2.0**103
_LARGE = 2.0**15  # days since 1900 are more
_MERGED_BY_CHANCE = 0.1


def doubles(values: pa.Array) -> pa.Array:
    if pa.types.is_string(values.type):
        return cells.doubles(values)
    return values.cast(pa.float64(), safe=False)


def floats(values: pa.Array) -> pa.Array:
    return doubles(values).cast(pa.float32(), safe=False)


def integers(values: pa.Array) -> pa.Array:
    """Null where int64 cannot hold the value."""
    if pa.types.is_string(values.type):
        return cells.integers(values)
    if pa.types.is_uint64(values.type):
        values = pc.if_else(pc.less(values, pa.scalar(2**63, pa.uint64())), values, None)
    elif pa.types.is_floating(values.type):
        values = doubles(values)
        inside = pc.and_(pc.greater_equal(values, -(2.0**63)), pc.less(values, 2.0**63))
        values = pc.if_else(pc.and_(inside, pc.equal(pc.floor(values), values)), values, None)
    return values.cast(pa.int64(), safe=False)


def beyond_float32(values: pa.Array, wide: pa.Array) -> pa.Array:
    """Which values would become infinite, given the same as doubles."""
    large = pc.greater_equal(pc.abs(wide), _FLOAT32_END).fill_null(False)
    if not large.true_count:
        return large
    infinite = pc.match_substring(as_text(values), "inf", ignore_case=True)
    return pc.and_not(large, infinite).fill_null(False)


def is_narrowed(values: pa.Array, finite: Doubles) -> bool:
    """Whether float32 changes any of the values, given the finite ones as doubles."""
    with np.errstate(over="ignore"):
        if (finite.astype(np.float32) != finite).any():
            return True
    # A double may have lost digits.
    return values.type != pa.float32() and bool(np.abs(finite).max(initial=0) >= 2**53)


def has_fraction(values: pa.Array, exact: Doubles) -> bool:
    """Whether int64 cannot hold a value other than NaN, given all as doubles."""
    if (np.floor(exact) < exact).any():
        return True
    return bool(integers(values).null_count > np.isnan(exact).sum())


def magnitudes(finite: Doubles) -> list[int]:
    """The binary exponents of the least and the greatest value, but for 0 and -1."""
    sizes = np.abs(finite[(finite != 0) & (finite != -1)])  # these stand for none
    return np.frexp([sizes.min(), sizes.max()])[1].tolist() if len(sizes) else []


def are_merged(finite: Doubles) -> bool:
    """Whether float32 makes one of many large values that differ, as times and ids do."""
    large = np.sort(finite[(np.abs(finite) >= _LARGE) & (np.abs(finite) < _FLOAT32_END)])
    differ = np.diff(large) > np.abs(large[1:]) * 1e-14  # by more than arithmetic's noise
    merged = differ & (np.diff(large.astype(np.float32)) == 0)
    return bool(merged.sum() > differ.sum() * _MERGED_BY_CHANCE)


def forced(values: pa.Array, type: str, *, decimal_comma: bool) -> tuple[pa.Array, pa.Array]:
    """The values as numbers or as cells of numbers, and a mask of those that `type` cannot hold."""
    unfit, readable = pa.repeat(False, len(values)), values
    if pa.types.is_binary(values.type):
        texts = [None if x is None else x.decode(errors="replace") for x in values.to_pylist()]
        values = pa.array(texts, pa.string())
    if pa.types.is_string(values.type):
        if type == "int64" and not decimal_comma:
            values = cells.as_thousands(values, ",")
        unfit = pc.invert(cells.are_numbers(values, decimal_comma=decimal_comma))
        readable = pc.if_else(unfit, None, values)
    wide = doubles(readable)
    if type == "float":
        return readable, pc.or_(unfit, beyond_float32(readable, wide))
    whole = integers(readable)
    # NaN is how pandas and NumPy say that an integer is missing.
    lost = pc.and_not(whole.is_null(), wide.is_null(nan_is_null=True))
    return whole if pa.types.is_floating(values.type) else readable, pc.or_(unfit, lost)
