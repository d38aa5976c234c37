"""Lines of JSON as columns. Arrow's own reader rewrites dates, and rounds large integers."""

import json
import math
from collections.abc import Mapping
from typing import Any

import msgspec

from beam_tfrec.tables import columns
from beam_tfrec.tables.chunk import Chunk, Faults, Named
from beam_tfrec.tables.values import fields
from beam_tfrec.wording import printable

_DECODE = msgspec.json.Decoder(dict[str, Any]).decode


def _finite(numeral: str) -> float:
    if math.isinf(value := float(numeral)):
        raise ValueError(f"{printable(numeral, 40)} is too large for any float")
    return value


def decode(line: str) -> dict[str, Any]:
    """One line's object, or a ValueError that says what is wrong with it."""
    try:
        try:
            return _DECODE(line)
        except msgspec.DecodeError:
            row = json.loads(line, parse_float=_finite)  # which also reads Python's NaN
            columns.to_json(row).encode()  # half of a surrogate pair is no text
    except RecursionError:
        raise ValueError("it is nested too deeply") from None
    if not isinstance(row, dict):
        raise ValueError("it is another JSON value")
    return row


def decoded(chunk: Chunk, schema: Mapping[str, str], source: str) -> tuple[list[Named], Faults]:
    """The columns of a chunk of lines, and the lines that hold no object."""
    rows, faults = [], {}
    for place, line in enumerate(chunk.columns["text"].to_pylist()):
        try:
            rows.append(decode(line))
        except ValueError as error:
            reason = error.msg if isinstance(error, json.JSONDecodeError) else str(error)
            number = chunk.columns["number"][place].as_py()
            faults[place] = "row_malformed", f"Line {number} is not a JSON object: {reason}"
    return list(fields(rows, schema, source)), faults
