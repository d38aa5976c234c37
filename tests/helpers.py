"""Making small datasets, converting them, and reading the result with TensorFlow."""

import io
import json
import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
from PIL import Image

import beam_tfrec

ROOT = Path(__file__).parents[1]


def picture(seed=0, size=(64, 48), format="JPEG", mode="RGB", **options):
    """The bytes of a picture that differs for each seed."""
    coarse = np.random.default_rng(seed).integers(0, 256, (6, 8, 3), np.uint8)
    image = Image.fromarray(coarse).resize(size, Image.Resampling.BICUBIC).convert(mode)
    encoded = io.BytesIO()
    image.save(encoded, format, **options)
    return encoded.getvalue()


def write(root, files):
    """Write a map of relative paths to text or bytes, and return the folder."""
    for name, content in files.items():
        path = Path(root, name)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
    return Path(root)


def xml(filename="a.jpg", boxes=(("dog", 8, 6, 32, 24),), size=(64, 48)):
    objects = "".join(
        f"<object><name>{name}</name>\n<bndbox><xmin>{xmin}</xmin><ymin>{ymin}</ymin>"
        f"<xmax>{xmax}</xmax><ymax>{ymax}</ymax></bndbox></object>\n"
        for name, xmin, ymin, xmax, ymax in boxes
    )
    declared = f"<size><width>{size[0]}</width><height>{size[1]}</height></size>" if size else ""
    return f"<annotation>\n<filename>{filename}</filename>\n{declared}\n{objects}</annotation>"


def voc_files(count, classes=("cat", "dog"), size=(64, 48)):
    """A clean VOC dataset, sorted by class."""
    files = {}
    for index in range(count):
        name, label = f"{index:04d}", classes[index * len(classes) // count]
        files[f"JPEGImages/{name}.jpg"] = picture(index, size)
        files[f"Annotations/{name}.xml"] = xml(f"{name}.jpg", [(label, 8, 6, 32, 24)], size)
    return files


def convert(format, input, output, **options):
    """In this process and on one worker, which is quickest for small data."""
    options.setdefault("direct_num_workers", 1)
    return beam_tfrec.convert(format, input=input, output=output, **options)


def command(*arguments):
    return [sys.executable, "-m", *map(str, arguments)]


def run(*arguments, **options):
    """`python -m ...` as a user would type it."""
    options.setdefault("cwd", ROOT)
    return subprocess.run(
        command(*arguments), capture_output=True, text=True, check=False, **options
    )


def run_page(name, folder, containing="", before="", after=""):
    """Run a page's shell blocks, then its Python blocks as one program, as a reader would."""
    blocks = re.findall(r"```(sh|python)\n(.*?)```", (ROOT / name).read_text(), re.DOTALL)
    chosen = [x for x in blocks if containing in x[1] and not re.match("make |pip ", x[1])]
    assert chosen
    shell, python = ("".join(x for kind, x in chosen if kind == own) for own in ("sh", "python"))
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    for program in (["sh", "-ec", shell], [sys.executable, "-c", before + python + after]):
        result = subprocess.run(
            program, cwd=folder, env=os.environ | {"PATH": path}, capture_output=True, check=False
        )
        assert result.returncode == 0, result.stderr.decode()


def read_records(output, split="train"):
    """Each record of a split as a dict of lists, in order, as TensorFlow reads them."""
    import tensorflow as tf

    paths = sorted(map(str, Path(output).glob(f"{split}-*")))
    compression = "GZIP" if paths and paths[0].endswith(".gz") else ""
    records = []
    for raw in tf.data.TFRecordDataset(paths, compression).as_numpy_iterator():
        features = tf.train.Example.FromString(raw).features.feature
        records.append(
            {k: list(getattr(x, x.WhichOneof("kind")).value) for k, x in features.items()}
        )
    return records


def by_filename(output, split="train"):
    return {record["image/filename"][0].decode(): record for record in read_records(output, split)}


def pixel_boxes(record):
    """Each object as its class and its edges in pixels of the stored image."""
    [width], [height] = record["image/width"], record["image/height"]
    edges = [record[f"image/object/bbox/{edge}"] for edge in ("xmin", "ymin", "xmax", "ymax")]
    return [
        (
            name.decode(),
            *(round(x * side, 2) for x, side in zip(box, (width, height) * 2, strict=True)),
        )
        for name, *box in zip(record["image/object/class/text"], *edges, strict=True)
    ]


def read_issues(folder):
    return [json.loads(line) for line in Path(folder, "issues.jsonl").read_bytes().splitlines()]


def read_faults(folder):
    """Without the remarks on odd labels, which tiny fixtures earn."""
    odd = ("box_tiny", "box_duplicate", "class_not_in_split", "class_not_in_train")
    return [issue for issue in read_issues(folder) if issue["code"] not in odd]


def shard_bytes(output):
    return {path.name: path.read_bytes() for path in sorted(Path(output).glob("*.tfrecord*"))}


def dataset_bytes(output):
    """Every file that users see."""
    files = (path for path in sorted(Path(output).rglob("*")) if path.is_file())
    named = {path.relative_to(output).as_posix(): path for path in files}
    return {name: path.read_bytes() for name, path in named.items() if name[0] not in "._"}
