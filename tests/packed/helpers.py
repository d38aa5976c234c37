"""Parquet files as Hugging Face lays them out, and TFRecords as other tools write them."""

import io
import json
import struct

import google_crc32c
import pyarrow as pa
import pyarrow.parquet as pq

from beam_tfrec import Records
from beam_tfrec.codecs import example
from beam_tfrec.codecs.tfrecord import masked
from tests.helpers import picture

IMAGE = {"_type": "Image"}


def class_label(*names):
    return {"_type": "ClassLabel", "names": names}


def cell(index, **options):
    return {"bytes": picture(index, **options), "path": f"{index}.jpg"}


def parquet(rows, **features):
    table, file = pa.Table.from_pylist(rows), io.BytesIO()
    described = {"huggingface": json.dumps({"info": {"features": {"image": IMAGE} | features}})}
    pq.write_table(table.replace_schema_metadata(described), file)
    return file.getvalue()


def framed(record):
    parts = struct.pack("<Q", len(record)), record
    return b"".join(x + struct.pack("<I", masked(google_crc32c.value(x))) for x in parts)


def _feature(value):
    values = value if isinstance(value, list) else [value]
    values = [x.encode() if isinstance(x, str) else x for x in values]
    return {bytes: "bytes", int: "int64"}.get(type(next(iter(values), 0.0)), "float"), values


def tfrecord(rows):
    examples = ({key: _feature(value) for key, value in row.items()} for row in rows)
    return b"".join(map(framed, map(example.serialize, examples)))


def written(output, split="train"):
    return {x["image/filename"].decode(): x for x in Records(output, split)}


def examples(manifest):
    return {name: split["examples"] for name, split in manifest["splits"].items()}


def ids(manifest):
    return {x["name"]: x["id"] for x in manifest["classes"]}


def edges(record):
    """Of each box, in pixels."""
    lists = (record[f"image/object/bbox/{x}"] for x in ("xmin", "ymin", "xmax", "ymax"))
    sides = (record["image/width"], record["image/height"]) * 2
    boxes = zip(*lists, strict=True)
    return [[round(x * side) for x, side in zip(box, sides, strict=True)] for box in boxes]
