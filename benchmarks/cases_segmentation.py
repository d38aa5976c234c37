"""Converting images with VOC's palette masks. Run as a module, it is the peer: a pool script."""

import io
import random
import sys
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw

from benchmarks.cases_images import ours
from benchmarks.harness import Case, generated
from benchmarks.make_voc import CLASSES, picture, with_comment


def write_pairs(root, count=3000):
    rng = np.random.default_rng(8)
    photos = [picture(rng, 500, 375) for _ in range(32)]
    palette = rng.integers(0, 256, 768, np.uint8).tobytes()
    (root / "classes.txt").write_text("\n".join(("background", *CLASSES)))
    for name in ("JPEGImages", "SegmentationClass"):
        (root / name).mkdir()
    for index in range(count):
        (root / f"JPEGImages/{index}.jpg").write_bytes(with_comment(photos[index % 32], str(index)))
        mask = Image.new("P", (500, 375))
        mask.putpalette(palette)
        for x, y, width, height in rng.integers(40, 250, (3, 4)).tolist():
            id = int(rng.integers(1, len(CLASSES) + 1))
            ImageDraw.Draw(mask).ellipse((x, y, x + width, y + height), id, 255, 4)
        mask.save(root / f"SegmentationClass/{index}.png")


def example(path):
    """It decodes both files, checks the mask's size and ids, and stores those as grey."""
    from benchmarks.baselines import image_example

    encoded = path.read_bytes()
    image = Image.open(io.BytesIO(encoded))
    image.load()
    mask = Image.open(path.parent.parent / f"SegmentationClass/{path.stem}.png")
    ids = [id for _, id in mask.getcolors() if id != 255]
    if mask.size != image.size or max(ids) > len(CLASSES):
        raise ValueError(path)
    Image.fromarray(np.asarray(mask)).save(grey := io.BytesIO(), "PNG")
    ints = {"image/segmentation/class/label": ids}
    strings = {"image/segmentation/class/encoded": [grey.getvalue()]}
    return image_example(path.name, encoded, image.size, ints, {}, strings)


def script(source, output):
    return "-m", "benchmarks.cases_segmentation", source, output


def main():
    from benchmarks.baselines import pool

    source, output = map(Path, sys.argv[1:])
    paths = sorted((source / "JPEGImages").iterdir())
    random.Random(0).shuffle(paths)
    output.mkdir(parents=True)
    pool(paths, example, output, max(1, len(paths) // 500), "")


pairs = generated("segmentation", write_pairs)
CASES = [Case("Segmentation, 3,000 masks", pairs, ours("segmentation"), {"pool": script}, 2)]

if __name__ == "__main__":
    main()
