"""CIFAR-10 and CIFAR-100, in the Python and the binary edition."""

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from msgspec.structs import replace

from beam_tfrec.errors import DatasetError
from beam_tfrec.findings import flag
from beam_tfrec.formats.cifar import inert_pickle
from beam_tfrec.formats.shared import class_lists, names, text
from beam_tfrec.formats.shared.base import Format
from beam_tfrec.formats.shared.listing import Tree
from beam_tfrec.model import Classes, File, Image, Item, Sample, Work
from beam_tfrec.splits import split_in_name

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


def _binary(data: bytes, name: str) -> list[Record]:
    label_bytes = 1 if "batch" in name.lower() else 2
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


def _name_lists(file: File) -> dict[str, list[str]]:
    name = names.base_name(file.name).lower()
    if name.endswith(".txt"):
        return {name: text.lines(text.read_text(file))}
    try:
        fields = _fields(text.read_index_file(file))
        return {key: list(map(_text, fields[key])) for key in fields if key.endswith("names")}
    except (ValueError, TypeError) as error:
        raise DatasetError(f"{file.name} does not hold CIFAR's class names: {error}.") from None


class Cifar(Format):
    looks_for = (
        "CIFAR batches: data_batch_1 and test_batch, or train and test, with or without .bin"
    )
    annotation_names = re.compile(r"(?i)(data_batch_\d+|test_batch|train|test)(\.bin)?")
    side_names = re.compile(r"(?i)(batches\.)?meta(\.txt)?|(fine|coarse)_label_names\.txt")

    def recognise(self, tree: Tree) -> Iterator[Item]:
        folders = sorted({names.folder_of(file.name) for file in tree.annotations})
        if len(folders) > 1:
            raise DatasetError(
                f"There are batches in {' and '.join(folders)}: give one as --input."
            )
        self.names = self.indexed_names([])
        self.coarse_names: dict[str, str] = {}
        for file in tree.side_files:
            for key, listed in _name_lists(file).items():
                classes = class_lists.checked(file.name, enumerate(listed))
                by_id = {str(id): name for id, name in classes.entries}
                if "coarse" in key:
                    self.coarse_names = by_id
                else:
                    self.names = by_id
                yield Classes(file.name, classes.entries, coarse="coarse" in key)
        yield from map(Work, tree.annotations)

    def parse(self, file: File) -> Iterator[Item]:
        batch = names.base_name(file.name).removesuffix(".bin")
        splits = (split_in_name(batch) or "train",)
        for index, record in enumerate(parse_batch(text.read_index_file(file), file.name)):
            _, height, width = record.planes.shape
            pixels = record.planes.transpose(1, 2, 0).tobytes()
            label = str(record.label)
            coarse = None if record.coarse_label is None else str(record.coarse_label)
            sample = Sample(
                file.name,
                f"Image {index}",
                record.filename or f"{batch}-{index:05d}",
                image=Image(pixels, "raw", width, height, 3),
                splits=splits,
                label=self.names.get(label, label),
                coarse_label=coarse and self.coarse_names.get(coarse, coarse),
            )
            if self.names and label not in self.names:
                detail = f"Its label, {label}, is past the {len(self.names)} names"
                sample = flag(replace(sample, label=None), "class_unknown", detail)
            yield sample
