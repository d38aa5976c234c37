"""Telling by their values whether columns with no names are the same columns."""

from collections.abc import Sequence
from itertools import combinations
from typing import NamedTuple

from beam_tfrec.tables.cells import kind_of

_COLUMNS_COMPARED = 100
_TELLING_ROWS = 8
_PLAINLY = 0.8


class Values(NamedTuple):
    """What a column's first cells are like."""

    numbers: float  # their share of the cells
    middle: tuple[float, float] | None  # the quartiles of the numbers, or of the texts' lengths
    categories: frozenset[str]  # none unless texts recur


def _values(cells: Sequence[str]) -> Values | None:
    if not (kinds := [(x, kind) for x in cells if (kind := kind_of(x)) != "na"]):
        return None
    share = sum(kind not in ("text", "boolean") for _, kind in kinds) / len(kinds)
    numbers = [float(x) for x, kind in kinds if kind in ("integer", "float")]
    sizes = sorted(numbers or (len(x) for x, _ in kinds))
    if len(sizes) < _TELLING_ROWS:
        return Values(share, None, frozenset())
    distinct = frozenset(x for x, _ in kinds)
    are_categories = not numbers and 2 * len(distinct) <= len(kinds)
    middle = sizes[len(sizes) // 4], sizes[-1 - len(sizes) // 4]
    return Values(share, middle, distinct if are_categories else frozenset())


def values_of(rows: Sequence[Sequence[str]], width: int) -> tuple[Values | None, ...]:
    whole = [row for row in rows if len(row) >= width]
    return tuple(_values([x[n] for x in whole]) for n in range(min(width, _COLUMNS_COMPARED)))


def _overlap(one: Values, other: Values) -> bool:
    if one.categories and other.categories:
        return not one.categories.isdisjoint(other.categories)
    if not (one.middle and other.middle):
        return True
    return one.middle[0] <= other.middle[1] and other.middle[0] <= one.middle[1]


def are_other_columns(
    own: Sequence[Values | None], others: Sequence[Values | None], *, may_drift: bool
) -> bool:
    """Whether one has numbers for the other's text, two are swapped, or most share no values.

    `may_drift`: the last is no sign, as in the parts of a table that is sorted or grows with time.
    """
    pairs = [(x, y) for x, y in zip(own, others, strict=False) if x and y]
    if any(abs(x.numbers - y.numbers) > _PLAINLY for x, y in pairs):
        return True
    apart = [pair for pair in pairs if not _overlap(*pair)]
    if any(_overlap(a, d) and _overlap(b, c) for (a, b), (c, d) in combinations(apart, 2)):
        return True
    return not may_drift and 2 * len(apart) > len(pairs)
