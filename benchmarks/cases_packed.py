"""Hugging Face's Parquet files of images. Run as a module, this is the script to compare with."""

import io
import json
import random
import sys
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from PIL import Image

from benchmarks.baselines import image_example, pool
from benchmarks.cases_images import ours
from benchmarks.harness import Case, generated
from benchmarks.make_voc import CLASSES, picture, with_comment

IMAGES, SHARDS = 12_000, 2
_ROWS_A_GROUP = 100  # as Hugging Face has it for images


def write_shards(root: Path, count: int = IMAGES, shards: int = SHARDS) -> None:
    rng = np.random.default_rng(0)
    pictures = [picture(rng, 256, 192) for _ in range(50)]
    features = {"image": {"_type": "Image"}, "label": {"_type": "ClassLabel", "names": CLASSES}}
    schema = pa.schema(
        {"image": pa.struct({"bytes": pa.binary(), "path": pa.string()}), "label": pa.int64()},
        {"huggingface": json.dumps({"info": {"features": features}})},
    )

    def row(n: int) -> dict:
        image = {"bytes": with_comment(pictures[n % len(pictures)], str(n)), "path": f"{n}.jpg"}
        return {"image": image, "label": n % len(pictures) % len(CLASSES)}

    for shard in range(shards):
        path = root / f"train-{shard:05d}-of-{shards:05d}.parquet"
        with pq.ParquetWriter(path, schema) as writer:
            for start in range(shard * _ROWS_A_GROUP, count, shards * _ROWS_A_GROUP):
                rows = list(map(row, range(start, start + _ROWS_A_GROUP)))
                writer.write_table(pa.Table.from_pylist(rows, schema))


def _example(row: dict) -> bytes:
    encoded, label = row["image"]["bytes"], row["label"]
    image = Image.open(io.BytesIO(encoded))
    image.load()
    ints, strings = {"image/class/label": [label]}, {"image/class/text": [CLASSES[label].encode()]}
    return image_example(row["image"]["path"], encoded, image.size, ints, {}, strings)


def main(source: Path, output: Path) -> None:
    rows = [row for path in source.glob("*.parquet") for row in pq.read_table(path).to_pylist()]
    random.Random(0).shuffle(rows)
    output.mkdir(parents=True)
    pool(rows, _example, output)


CASES = [
    Case(
        f"Parquet, {IMAGES:,} images",
        generated("huggingface", write_shards),
        ours("huggingface"),
        {"pool": lambda source, output: ("-m", "benchmarks.cases_packed", source, output)},
        2,
    )
]

if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
