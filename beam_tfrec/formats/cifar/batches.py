"""CIFAR's files, in the Python and the binary edition."""

import re
from typing import Any, NamedTuple

import numpy as np

from beam_tfrec.errors import DatasetError
from beam_tfrec.formats.cifar import inert_pickle
from beam_tfrec.formats.shared import names, text
from beam_tfrec.formats.shared.tree import head
from beam_tfrec.model import File

_SIDE = 32
_PIXEL_BYTES = 3 * _SIDE * _SIDE


class Record(NamedTuple):
    planes: Any  # channel, row, column
    label: int
    coarse_label: int | None
    filename: str | None


def _text(value: object) -> str:
    return value.decode() if isinstance(value, bytes) else str(value)


def _fields(data: bytes) -> dict[str, Any]:
    content = inert_pickle.load(data)
    if not isinstance(content, dict):
        raise ValueError("it holds no dictionary")
    return {_text(key): value for key, value in content.items()}


def _values(value: Any) -> Any:
    """A list or array from a pickle, as a list of objects or an array of integers."""
    if not isinstance(value, inert_pickle.Array):
        return value
    if isinstance(value.values, list):
        return [_values(item) for item in value.values]
    if not re.fullmatch(r"[iu][1248]", value.code):
        raise ValueError(f"an array holds {value.code}, not integers")
    return np.frombuffer(value.values, value.code).reshape(value.shape)


def _pickled(data: bytes) -> list[Record]:
    fields = _fields(data)
    labels = _values(fields["labels" if "labels" in fields else "fine_labels"])
    rows, nothing = _values(fields["data"]), [None] * len(labels)
    if len(rows) == len(labels) * _PIXEL_BYTES:
        rows = np.reshape(rows, (len(labels), -1))
    columns = [_values(fields.get(key, nothing)) for key in ("coarse_labels", "filenames")]
    sizes = _values(fields.get("image_sizes", nothing))
    return [
        Record(
            np.asarray(row, np.uint8).reshape(3, *((_SIDE, _SIDE) if size is None else size)),
            int(label),
            None if coarse is None else int(coarse),
            None if filename is None else _text(filename),
        )
        for row, label, coarse, filename, size in zip(rows, labels, *columns, sizes, strict=True)
    ]


def _label_bytes(name: str) -> int:
    return 1 if "batch" in name.lower() else 2


def looks_like_batch(file: File) -> bool:
    if names.suffix(file.name) == "bin":
        record_bytes = _label_bytes(names.base_name(file.name)) + _PIXEL_BYTES
        return file.size > 0 and file.size % record_bytes == 0
    return re.match(rb"(?s)[\x80(].*(data|label|filenames)", head(file)) is not None


def _binary(data: bytes, name: str) -> list[Record]:
    label_bytes = _label_bytes(name)
    if len(data) % (label_bytes + _PIXEL_BYTES):
        raise ValueError(f"its size is no multiple of {label_bytes + _PIXEL_BYTES} bytes")
    rows = np.frombuffer(data, np.uint8).reshape(-1, label_bytes + _PIXEL_BYTES)
    planes = rows[:, label_bytes:].reshape(-1, 3, _SIDE, _SIDE)
    return [
        Record(image, labels[-1], labels[0] if label_bytes == 2 else None, None)
        for image, labels in zip(planes, rows[:, :label_bytes].tolist(), strict=True)
    ]


def parse_batch(data: bytes, source: str) -> list[Record]:
    name = names.base_name(source)
    try:
        records = _binary(data, name) if names.suffix(name) == "bin" else _pickled(data)
        if not records or not all(record.planes.size for record in records):
            raise ValueError("it holds no image")
    except (ValueError, KeyError, TypeError, OverflowError, RecursionError) as error:
        cause = f"it has no {error}" if isinstance(error, KeyError) else error
        raise DatasetError(f"{source} is not a whole CIFAR batch: {cause}.") from None
    return records


def name_lists(file: File) -> dict[str, list[str]]:
    """The lists of class names in a meta file, by their titles."""
    name = names.base_name(file.name).lower()
    if name.endswith(".txt"):
        return {name: text.lines(text.read_text(file))}
    try:
        fields = _fields(text.read_index_file(file))
        return {key: list(map(_text, fields[key])) for key in fields if key.endswith("names")}
    except (ValueError, TypeError) as error:
        raise DatasetError(f"{file.name} does not hold CIFAR's class names: {error}.") from None
