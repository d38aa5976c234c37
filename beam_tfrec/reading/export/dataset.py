"""Which files each task's dataset becomes, and writing them."""

import csv
import io
import json
import os
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing
from typing import Any, BinaryIO

import numpy as np

from beam_tfrec import features, folder, storage
from beam_tfrec.errors import DatasetError, OutputError
from beam_tfrec.features import segmentation
from beam_tfrec.features.feature import Record
from beam_tfrec.formats.classification import exported
from beam_tfrec.formats.shared import names
from beam_tfrec.parsers import whole_path
from beam_tfrec.reading import values
from beam_tfrec.reading.catalog import Catalog, Path, read_catalog, whole_split
from beam_tfrec.reading.columns import columns_of
from beam_tfrec.reading.export import coco
from beam_tfrec.reading.export.files import NewFile, image_file
from beam_tfrec.reading.export.names import Names
from beam_tfrec.reading.opened import read_shard
from beam_tfrec.report.side_files import label_map
from beam_tfrec.threads import map_ahead

_Create = Callable[[str], BinaryIO]  # a file that appears only once the export is whole
_WRITES_AT_ONCE = 8  # each waits for the disk


def _serialized(catalog: Catalog, split: str) -> Iterator[bytes]:
    return (x for shard in whole_split(catalog, split).shards for x in read_shard(catalog, shard))


def _records(catalog: Catalog, split: str) -> Iterator[Record]:
    return (Record(values.parse(data), catalog) for data in _serialized(catalog, split))


def _plain(value: Any) -> Any:
    """As JSON holds it, and a float32 with no more digits than it has."""
    if isinstance(value, np.ndarray) and value.dtype.kind in "biuf" and value.dtype != np.float32:
        return value.tolist()
    if isinstance(value, list | np.ndarray):
        return list(map(_plain, value))
    if isinstance(value, float | np.float32):
        return float(str(np.float32(value)))
    return value.decode() if isinstance(value, bytes) else value


def _binary_columns(catalog: Catalog) -> set[str]:
    """Those with any value that is not text. Only reading them all tells."""
    keys = {name: catalog.features[name] for name in columns_of(catalog)}
    doubtful = {x: key for x, key in keys.items() if key.type == "bytes"}
    decode, binary = values.decoder(doubtful), set[str]()
    for data in (x for split in catalog.splits for x in _serialized(catalog, split)):
        if binary == doubtful.keys():
            break
        for name, value in decode(data).items():
            try:
                _plain(value)
            except UnicodeDecodeError:
                binary.add(name)
    return binary


def _column_reader(catalog: Catalog, left_out: set[str]) -> Callable[[bytes], dict[str, Any]]:
    keys = {x: catalog.features[x] for x in columns_of(catalog) if x not in left_out}
    decode = values.decoder(keys)
    return lambda data: {name: _plain(x) for name, x in decode(data).items()} if keys else {}


def _line(row: dict[str, Any]) -> bytes:
    return json.dumps(row, ensure_ascii=False).encode() + b"\n"


def _table(catalog: Catalog, _: Names, create: _Create, left_out: set[str]) -> Iterator[NewFile]:
    columns = _column_reader(catalog, left_out)
    for split in catalog.splits:
        create(f"{split}.jsonl").writelines(_line(columns(x)) for x in _serialized(catalog, split))
    return iter(())


def _listed(
    catalog: Catalog, taken: Names, create: _Create, left_out: set[str]
) -> Iterator[NewFile]:
    """SPLIT/CLASS/*.jpg where an image has one class, or else SPLIT/*.jpg; and their list."""
    own, columns = features.of_dataset(catalog), _column_reader(catalog, left_out)
    folders = {x.name: taken.new("", x.name) for x in catalog.classes}
    index = create(exported.NAME)
    for split in catalog.splits:
        for data in _serialized(catalog, split):
            record = Record(values.parse(data), catalog)
            labels, home = [name for _, name in features.LABEL.classes(record)], split
            labelling: dict[str, Any] = {exported.LABEL: labels} if features.LABELS in own else {}
            if features.LABEL in own:
                labelling = {exported.LABEL: labels[0] if labels else None}
                home = "/".join([split, *map(folders.__getitem__, labels)])
            yield (file := image_file(record, home, taken))
            row = {exported.PATH: file.name, exported.SPLIT: split, **labelling}
            index.write(_line(row | columns(data)))
    if catalog.classes:
        yield NewFile(folder.LABEL_MAP, label_map(catalog.classes).encode())


def _coco(catalog: Catalog, taken: Names, create: _Create, _: set[str]) -> Iterator[NewFile]:
    for split in catalog.splits:
        index = create(coco.index_name(split))
        yield from coco.write_split(_records(catalog, split), split, catalog, taken, index)


def _with_masks(catalog: Catalog, taken: Names, _: _Create, __: set[str]) -> Iterator[NewFile]:
    for split in catalog.splits:
        for record in _records(catalog, split):
            yield (file := image_file(record, f"{split}/images", taken))
            mask = record.first(segmentation.ENCODED)
            yield NewFile(f"{split}/masks/{names.stem(file.name)}.png", mask)
    legend = io.StringIO()
    csv.writer(legend).writerows(
        [("Pixel Value", "Class"), *((x.id, x.name) for x in catalog.classes)]
    )
    yield NewFile("_classes.csv", legend.getvalue().encode())


# For each task, what gives its files, and the names of the features that those hold.
_FILES_OF_TASK = {
    "detection": (_coco, ("boxes", "masks", "keypoints")),
    "segmentation": (_with_masks, ("segmentation",)),
    "classification": (_listed, ("label", "labels", "columns")),
    "images": (_listed, ("columns",)),
    "table": (_table, ("columns",)),
}


def _holds_anything(path: str) -> bool:
    if not storage.is_folder(path):
        return storage.stat(path) is not None
    return any(storage.walk(path) if storage.is_remote(path) else os.listdir(path))


def export(path: Path, output: Path) -> dict[str, Any]:
    """Write a dataset out as files: COCO for detection, and plain folders for the other tasks.

    Args:
        path: An output folder of `convert`.
        output: A folder that is new or empty.

    Returns:
        `splits`, the number of samples in each; and `left_out`, the keys that no file holds.
    """
    catalog, target = read_catalog(path), whole_path(output)
    if catalog.task is None:
        raise DatasetError(
            f"{catalog.path} has no {folder.MANIFEST}, which export needs. "
            "pipelines.tfrecord gives other tools' records one."
        )
    if _holds_anything(target):
        raise OutputError(f"{target} is not empty. Export to a new folder.")
    counts = {split: whole_split(catalog, split).examples for split in catalog.splits}
    files, held = _FILES_OF_TASK[catalog.task]
    others = (x for x in features.of_dataset(catalog) if x.name not in held)
    left_out = {catalog.stored_key(key) for feature in others for key in feature.keys}
    left_out.update(_binary_columns(catalog) if "columns" in held else columns_of(catalog))

    def write(file: NewFile) -> None:
        storage.write(f"{target}/{file.name}", file.data)

    with closing(Names()) as taken, ExitStack() as indexes:
        new = files(
            catalog,
            taken,
            lambda x: indexes.enter_context(storage.create(f"{target}/{x}")),
            left_out,
        )
        threads = max(_WRITES_AT_ONCE, storage.backend(target).in_flight)
        for _ in map_ahead(write, new, threads, weight=lambda file: len(file.data)):
            pass
    return {"splits": counts, "left_out": sorted(left_out)}
