"""What a cell of text looks like, and the number that it holds."""

import re
from collections.abc import Iterator
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from beam_tfrec.tables.pieces import piece_of

_WHOLE = r"(?:0|[1-9][0-9]*)"
_GROUPED = r"(?:[0-9]+|[1-9][0-9]{0,2}(?:(?:[,' ]|\xa0)[0-9]{3})+|[1-9][0-9]{0,2}(?:\.[0-9]{3})+)"
_EXPONENT = r"(?:[eE][-+]?[0-9]{1,4})"
_LEAD = r"-?[1-9][0-9]{0,2}"
_GAP = "[ '\N{RIGHT SINGLE QUOTATION MARK}\xa0\N{NARROW NO-BREAK SPACE}]"
# Digits in groups whose mark cannot be a decimal one, and that mark.
GROUPS = {
    "comma_groups": (rf"{_LEAD}(?:(?:,[0-9]{{3}}){{2,}}|(?:,[0-9]{{3}})+\.[0-9]+)", ","),
    "point_groups": (rf"{_LEAD}(?:(?:\.[0-9]{{3}}){{2,}}|(?:\.[0-9]{{3}})+,[0-9]+)", r"\."),
    "gap_groups": (rf"{_LEAD}(?:{_GAP}[0-9]{{3}})+(?:[.,][0-9]+)?", _GAP),
}
# A cell is of the first kind that it matches, or else text. RE2 and Python read these alike.
_PATTERNS = {
    "integer": r"-?(?:0|[1-9][0-9]{0,17})",
    "long": rf"-?{_WHOLE}",
    "float": rf"[-+]?(?:(?:{_WHOLE}\.[0-9]*|\.[0-9]+){_EXPONENT}?|{_WHOLE}{_EXPONENT})",
    "padded": r"[-+]?[0-9]+(?:\.[0-9]*)?",  # 007, +4930123
    "infinite": r"[-+]?(?i:inf|infinity)",
    "boolean": r"(?i:true|false)",
    "na": r"(?i:|na|n/a|#n/a|<na>|-?nan|null|none|\\N|\?)",
    "ambiguous": r"[-+]?[1-9][0-9]{0,2},[0-9]{3}",
    "comma": rf"[-+]?{_WHOLE},[0-9]+{_EXPONENT}?",
    **{kind: pattern for kind, (pattern, _) in GROUPS.items()},
    "formatted": rf"[-+(]?[$€£¥]? ?{_GROUPED}(?:[.,][0-9]+)? ?[$€£¥%)]?",
}
_ANY_KIND = re.compile("|".join(f"(?P<{kind}>{x})" for kind, x in _PATTERNS.items()))
# By first byte. Of the letters, only these start inf, true, false, na and their like.
_MAY_START_A_KIND = np.array([not bytes([x]).isalpha() or x in b"ifntIFNT" for x in range(256)])
_SPACES = " \t\xa0"
_MINUS = "\N{MINUS SIGN}"
_TRIAL = 256
_END = b"\xff"  # is in no UTF-8 text


def _joined(cells: pa.Array) -> pa.Array:
    """One match of the joined cells takes a fraction of the time of one match a cell."""
    present = cells.drop_null().cast(pa.binary())
    return pc.binary_join(pa.ListArray.from_arrays([0, len(present)], present), _END)


def _all_match(joined: pa.Array, *kinds: str) -> bool:
    one = "|".join(_PATTERNS[kind] for kind in kinds)
    return bool(pc.match_substring_regex(joined, rf"^(?:{one})(?:\xff(?:{one}))*$")[0].as_py())


def _matches(cells: pa.Array, *kinds: str) -> pa.Array:
    one = "|".join(_PATTERNS[kind] for kind in kinds)
    return pc.match_substring_regex(cells, f"^(?:{one})$").fill_null(False)


def _tidied(cells: pa.Array) -> pa.Array:
    return pc.replace_substring(pc.utf8_trim(cells, _SPACES), _MINUS, "-")


def kind_of(cell: str) -> str:
    match = _ANY_KIND.fullmatch(cell)
    return (match and match.lastgroup) or "text"


def is_number(cell: str) -> bool:
    return kind_of(cell) in ("integer", "long", "float", "ambiguous", "comma", *GROUPS)


def are_plain_numbers(cells: pa.Array) -> bool:
    return _all_match(_joined(cells), "integer", "float")


def ungrouped(cells: pa.Array) -> pa.Array:
    """The cells with no mark between groups of digits, where that can be no decimal mark."""
    cells = _tidied(cells)
    if _matches(cells, *GROUPS).true_count:
        for kind, (_, mark) in GROUPS.items():
            plain = pc.replace_substring_regex(cells, mark, "")
            cells = pc.if_else(_matches(cells, kind), plain, cells)
    return cells


def are_even_groups(cells: pa.Array) -> bool:
    """Whether every group has three digits, as in a list of ids or a telephone number."""
    even = rf"^\s*[0-9]{{3}}(?:(?:[.,]|{_GAP})[0-9]{{3}})+\s*$"
    return bool(pc.all(pc.match_substring_regex(cells, even)).as_py())


def as_thousands(cells: pa.Array, mark: str | None) -> pa.Array:
    """The cells with 1,250 as 1250, if that is the mark."""
    if mark not in (",", ".") or not pa.types.is_string(cells.type):
        return cells
    if not pc.match_substring(cells, mark).true_count:
        return cells
    pattern = rf"^(\+?{_LEAD})[{mark}]([0-9]{{3}})$"
    return pc.replace_substring_regex(_tidied(cells), pattern, r"\1\2")


def _are_all_text(cells: pa.Array) -> bool:
    """It errs only towards False, where a cell has a line that is no text."""
    data, starts, sizes = piece_of(cells)
    if sizes.all():
        cells = cells.filter(_MAY_START_A_KIND.take(np.frombuffer(data, np.uint8).take(starts)))
    if not len(cells):
        return True
    lines = _joined(cells)[0].as_py().replace(_END, b"\n").replace(_MINUS.encode(), b"-")
    any_kind = rf"(?m)^[{_SPACES}]*(?:{'|'.join(_PATTERNS.values())})[{_SPACES}]*$"
    return not pc.match_substring_regex(pa.array([lines], pa.string()), any_kind)[0].as_py()


def _only_kind(cells: pa.Array) -> str | None:
    """One of the usual kinds, if all the cells are of it. The first says which to try."""
    present = cells.drop_null()
    if (first := kind_of(present[0].as_py())) == "text":
        return first if _are_all_text(present) else None
    joined = _joined(present)
    if first in ("integer", "boolean") and _all_match(joined, first):
        return first
    return "float" if _all_match(joined, "integer", "float") else None


def by_kind(cells: pa.Array) -> Iterator[tuple[str, pa.Array]]:
    """Each kind that is among the cells, with a mask of its cells. Floats may include integers."""
    if kind := _only_kind(cells):
        yield kind, cells.is_valid()
    else:
        encoded = cells.dictionary_encode()
        distinct = _tidied(encoded.dictionary)
        left = np.flatnonzero(_matches(distinct, *_PATTERNS))
        kinds = np.full(len(distinct), len(_PATTERNS))
        for number, kind in enumerate(_PATTERNS):
            matched = _matches(distinct.take(left), kind).to_numpy(zero_copy_only=False)
            kinds[left[matched]], left = number, left[~matched]
        for number in np.unique(kinds):
            mask = pa.array(kinds == number).take(encoded.indices).fill_null(False)
            yield (*_PATTERNS, "text")[number], mask


def are_numbers(cells: pa.Array, *, decimal_comma: bool) -> pa.Array:
    """Which cells hold a number beyond doubt, or say that they hold none."""
    tidy = _tidied(cells)
    numeric = _matches(tidy, *(kind for kind in _PATTERNS if kind != "formatted"))
    if not decimal_comma:
        numeric = pc.and_not(numeric, _matches(tidy, "ambiguous"))
    return pc.or_(numeric, cells.is_null())


def may_be_thousands(cells: pa.Array) -> pa.Array | None:
    """A mask of the cells with a point, unless one of them differs in form from 12.000."""
    pointed = pc.match_substring(cells, ".")
    alike = pc.match_substring_regex(cells, r"^\s*-?[1-9][0-9]{0,2}\.[0-9]{3}\s*$")
    return pointed if pointed.true_count and pointed.equals(alike) else None


def _numerals(cells: pa.Array) -> pa.Array:
    """Cells as Arrow and Python read numbers; null where they say that there is none."""
    plain = pc.replace_substring(pc.ascii_lower(ungrouped(cells)), ",", ".")
    plain = pc.if_else(_matches(plain, "na"), None, pc.ascii_ltrim(plain, "+"))
    return pc.replace_substring(pc.replace_substring(plain, "true", "1"), "false", "0")


def _cast(cells: pa.Array, type: pa.DataType) -> pa.Array | None:
    try:
        cells[:_TRIAL].cast(type)  # Arrow goes on after a failure, and slowly
        return cells.cast(type)
    except pa.ArrowInvalid:
        return None


def doubles(cells: pa.Array) -> pa.Array:
    """The values of cells that `are_numbers`."""
    if (values := _cast(cells, pa.float64())) is not None and not pc.is_nan(values).true_count:
        return values
    encoded = cells.dictionary_encode()
    return _numerals(encoded.dictionary).cast(pa.float64()).take(encoded.indices)


def _integer(numeral: str | None) -> int | None:
    value = Decimal(numeral or "inf")
    return int(value) if -(2**63) <= value < 2**63 and value == value.to_integral() else None


def integers(cells: pa.Array) -> pa.Array:
    """The exact values of cells that `are_numbers`; null where int64 cannot hold them."""
    if (values := _cast(cells, pa.int64())) is None:
        encoded = cells.dictionary_encode()
        numerals = pc.replace_substring_regex(_numerals(encoded.dictionary), r"\.0*$", "")
        numerals = pc.replace_substring_regex(numerals, "^-?$", "0")
        if (values := _cast(numerals, pa.int64())) is None:
            values = pa.array(map(_integer, numerals.to_pylist()), pa.int64())
        values = values.take(encoded.indices)
    return values
