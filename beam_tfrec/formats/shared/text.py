"""Text, numbers and flags as people write them."""

import json
import math
import re
from collections.abc import Iterable, Sequence
from typing import Any, Literal

from beam_tfrec import limits, storage
from beam_tfrec.errors import DatasetError
from beam_tfrec.findings import Rejection
from beam_tfrec.layout import flag_text, question
from beam_tfrec.model import File

Mark = Literal[".", ","]
_OTHER: dict[Mark, Mark] = {".": ",", ",": "."}
# A thousand and more, or one and a bit?
_MAY_GROUP = re.compile(r"-?[1-9]\d{0,2}[.,]\d{3}")
_GROUPED = {
    mark: re.compile(rf"-?[1-9]\d{{0,2}}(\{other}\d{{3}})+(\{mark}\d*)?")
    for mark, other in _OTHER.items()
}
_DECIMAL = {mark: re.compile(rf"-?[\d{other}]*\{mark}\d+") for mark, other in _OTHER.items()}
_FLAGS = {
    **dict.fromkeys(("", "0", "0.0", "-1", "false", "no", "none", "unspecified"), False),
    **dict.fromkeys(("1", "1.0", "true", "yes"), True),
}


def malformed(detail: str) -> Rejection:
    return Rejection("annotation_malformed", detail)


def decode(data: bytes, errors: str = "strict") -> str:
    try:
        return data.decode(json.detect_encoding(data), errors)
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise malformed(f"Line {line} is not UTF-8; save the file as UTF-8") from None


def read_label_file(file: File) -> bytes:
    """The bytes of a file that annotates one image."""
    if file.size > limits.LABEL_FILE_BYTES:
        detail = f"The file has {file.size:,} bytes; the limit is {limits.LABEL_FILE_BYTES:,}"
        raise Rejection("annotation_too_large", detail)
    return storage.read(file)


def read_index_file(file: File) -> bytes:
    """The bytes of a file that describes many samples."""
    if file.size > limits.INDEX_FILE_BYTES:
        raise DatasetError(
            f"{file.name} has {file.size:,} bytes; the limit is {limits.INDEX_FILE_BYTES:,}. "
            "Divide it into several files."
        )
    return storage.read(file)


def read_text(file: File) -> str:
    """The text of a file that the dataset cannot do without."""
    try:
        return decode(read_index_file(file))
    except Rejection as rejection:
        raise DatasetError(f"{file.name}: {rejection.detail}.") from None


def lines(text: str) -> list[str]:
    """The lines that hold something, without the spaces around them."""
    return [line for line in map(str.strip, text.splitlines()) if line]


def decimal_mark(cells: list[str], source: str) -> Mark | None:
    """The mark that the numbers show, if any. It asks where every mark may group thousands."""
    marked = [cell for cell in cells if "." in cell or "," in cell]
    doubtful = [cell for cell in marked if _MAY_GROUP.fullmatch(cell)]
    for mark in _OTHER.values():
        if any(_DECIMAL[mark].fullmatch(x) and not _MAY_GROUP.fullmatch(x) for x in marked):
            return mark
    # Points are usual, unless 1.250 stands among whole numbers that are just below a thousand.
    digits = max((len(cell) for cell in cells if cell.isdecimal()), default=0) if doubtful else 0
    if any("," in x for x in doubtful) or (digits in (2, 3) and {x[1] for x in doubtful} == {"."}):
        cell = max(doubtful, key=lambda cell: "," in cell)
        raise question(
            f"{source}: the mark in {cell} may be decimal, or may group thousands.",
            ((flag_text("decimal", x), f"It is {float(with_point(cell, x)):g}.") for x in _OTHER),
        )
    return None


def with_point(cell: str, decimal: Mark | None) -> str:
    """A number as Python writes it, given the file's decimal mark."""
    if decimal and _GROUPED[decimal].fullmatch(cell):
        cell = cell.replace(_OTHER[decimal], "")
    return cell.replace(",", ".") if decimal == "," else cell


def _number(value: Any, name: str, decimal_comma: bool) -> float:
    if value is None or not str(value).strip():
        raise malformed(f"{name} is missing")
    if isinstance(value, str) and "," in value:
        if not decimal_comma and _MAY_GROUP.fullmatch(value.strip()):
            raise malformed(f"{name} is {value.strip()!r}, whose comma may or may not be decimal")
        value = value.replace(",", ".")
    try:
        result = float(value)
    except (TypeError, ValueError, OverflowError):
        result = math.nan
    if not math.isfinite(result):
        raise malformed(f"{name} is {str(value).strip()[:40]!r}, not a number")
    return result


def numbers(
    values: Sequence[Any], names: Iterable[str], *, decimal_comma: bool = False
) -> list[float]:
    """Finite numbers. A comma is a decimal one if it can be nothing else, or the caller knows."""
    try:
        plain = list(map(float, values))
        if math.isfinite(sum(plain)):
            return plain
    except (TypeError, ValueError, OverflowError):
        pass
    return [_number(x, name, decimal_comma) for x, name in zip(values, names, strict=False)]


def positive(value: object) -> float:
    """A size or an area, for which the image can stand in; 0 if it is none."""
    try:
        return max(0, *numbers((value,), ("",)))
    except Rejection:
        return 0


def declared_size(width: object, height: object) -> tuple[float, float]:
    size = positive(width), positive(height)
    return size if all(size) else (0, 0)


def truth(value: object) -> bool:
    """A flag's plain meaning: false unless it says yes, or is a number above 0."""
    if type(value) is str and value in _FLAGS:
        return _FLAGS[value]
    text = "" if value is None else str(value).strip().lower()
    return _FLAGS[text] if text in _FLAGS else text.isdecimal() and bool(text.strip("0"))
