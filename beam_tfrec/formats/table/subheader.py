"""The row under a CSV file's header, where it holds units or the rest of the names."""

import re
from collections.abc import Iterator
from itertools import accumulate
from typing import Literal

from beam_tfrec.errors import DatasetError
from beam_tfrec.tables.cells import kind_of
from beam_tfrec.wording import printable

_UNIT = re.compile(
    r"[(\[].*[)\]]|[$€£¥%‰]|°.?|\w{1,4}/\w{1,3}|[kcmµn]?(m[23²³]?|[gsl]|Wh|Hz|Pa)|[km][LVAW]"
    r"|(?i:hpa|deg\w*|usd|eur|gbp|min|sec|h|ft|lbs?|ppm|rpm|percent|(year|day|hour)s|utc)"
)


def _is_word(cell: str) -> bool:
    """Unlike a dash, <5 or 4 kg, which stand for values."""
    return kind_of(cell) == "text" and bool(_UNIT.fullmatch(cell) or re.match(r"[^\W\d]", cell))


def _holds_numbers(column: tuple[str, ...]) -> bool:
    kinds = (kind for cell in column if (kind := kind_of(cell.strip())) not in ("na", "boolean"))
    return next(kinds, "text") != "text" and "text" not in kinds


def subheader(
    top: list[str], lower: list[str], below: list[list[str]], where: str
) -> Literal["units", "names"] | None:
    """What a row holds that has words, and no number, above the columns of numbers."""
    if any(kind_of(cell) not in ("text", "na") for cell in lower):
        return None
    columns = zip(lower, *(row for row in below if len(row) >= len(lower)), strict=False)
    words = [x[0] for x in columns if _is_word(x[0]) and _holds_numbers(x[1:])]
    # A cell that spans columns is saved in the first of them, or by pandas in each.
    spans = any(lower[x] and top[x] in ("", top[x - 1]) for x in range(1, len(top)))
    if spans and len(set(words)) > 1:
        return "names"
    filled = [cell for cell in lower if cell.strip("-")]
    if (len(words) > 1 or words == filled != []) and all(map(_UNIT.fullmatch, filled)):
        return "units"
    if len(set(words)) > 1 or (words and words == filled != lower):
        raise DatasetError(
            f"{where} has words such as '{printable(words[0], 40)}' above columns of numbers. "
            "If it holds units or names, remove it; if it is an example, move it down."
        )
    return None


def merged(top: list[str], lower: list[str]) -> list[str]:
    """The lower names if they are enough, and else each under its group, as `price/max`."""
    if all(lower) and len(set(lower)) == len(lower):
        return lower
    groups: Iterator[str] = accumulate(top, lambda left, cell: cell or left)
    return [
        f"{group}/{name}" if group and name else name or own
        for group, own, name in zip(groups, top, lower, strict=True)
    ]
