"""Converting archives, against their folder; and WebDataset shards, against a script.

python -m benchmarks.cases_archives INPUT OUTPUT runs that script.
"""

import io
import random
import shutil
import sys
import tarfile
from pathlib import Path

from PIL import Image

from benchmarks.cases_images import ours
from benchmarks.harness import Case, generated
from benchmarks.make_voc import write_voc

folder = generated("to-pack", lambda root: write_voc(root, 3000))


def packed(kind):
    return generated(f"voc-{kind}", lambda root: shutil.make_archive(root / "voc", kind, folder()))


def _write_shards(root):
    import webdataset

    with webdataset.ShardWriter(f"{root}/train-%04d.tar", maxcount=500, verbose=0) as shards:
        for number, path in enumerate(sorted(folder().glob("JPEGImages/*"))):
            shards.write({"__key__": f"{number:06d}", "jpg": path.read_bytes(), "cls": number % 20})


def _example(task):
    from benchmarks.baselines import image_example

    path, name, start, size, label = task
    with path.open("rb") as file:
        file.seek(start)
        encoded = file.read(size)
    image = Image.open(io.BytesIO(encoded))
    image.load()
    return image_example(name, encoded, image.size, {"image/class/label": [label]}, {}, {})


def script(source, output):
    from benchmarks.baselines import pool

    tasks = []
    for path in sorted(source.glob("*.tar")):
        with tarfile.open(path) as tar:
            members = tar.getmembers()
            for label, image in zip(members[::2], members[1::2], strict=True):
                id = int(tar.extractfile(label).read())
                tasks.append((path, image.name, image.offset_data, image.size, id))
    random.Random(0).shuffle(tasks)
    output.mkdir(parents=True)
    pool(tasks, _example, output, max(1, len(tasks) // 500), "")


UNPACKED = {"its folder": lambda _, output: ours("voc")(folder(), output)}
SCRIPT = {"pool": lambda source, output: ("-m", "benchmarks.cases_archives", source, output)}
CASES = [
    Case("Zip, 3,000 images", packed("zip"), ours("voc"), UNPACKED, 0.83),
    Case("Tar, 3,000 images", packed("tar"), ours("voc"), UNPACKED, 0.83),
    Case("Gzipped tar, 3,000 images", packed("gztar"), ours("voc"), UNPACKED, 0),
    Case(
        "WebDataset, 3,000 images", generated("wds", _write_shards), ours("webdataset"), SCRIPT, 2
    ),
]

if __name__ == "__main__":
    script(*map(Path, sys.argv[1:]))
