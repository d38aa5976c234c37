"""Draws report.png: the report of street scenes with a few faults. It needs Chromium.

python -m docs.draw_report
"""

import random
import tempfile
from pathlib import Path

from msgspec.structs import replace
from PIL import Image

import beam_tfrec
from beam_tfrec.model import Box
from beam_tfrec.running.sample import draw_street, write_street
from tests.browser import chromium
from tests.helpers import write

WIDTH, HEIGHT = 1100, 1968


def draw_dataset(folder: str) -> None:
    rng = random.Random(1)
    streets = [draw_street(rng) for _ in range(400)]
    boxes = next(boxes for _, boxes in streets[40:] if boxes[0].name == "cone")
    boxes[0] = replace(boxes[0], name="cnoe")
    for original, copy in ((17, 331), (208, 374)):
        picture, boxes = streets[original]
        larger = [Box(x.name, 2 * x.xmin, 2 * x.ymin, 2 * x.xmax, 2 * x.ymax) for x in boxes]
        streets[copy] = picture.resize((2 * picture.width, 2 * picture.height)), larger
    names = [f"street_{number:03d}" for number in range(len(streets))]
    for name, street in zip(names, streets, strict=True):
        write_street(folder, name, *street)
    lists = {"train": names[:320], "val": names[320:]}
    write(f"{folder}/ImageSets/Main", {f"{x}.txt": "\n".join(y) for x, y in lists.items()})


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        draw_dataset(f"{scratch}/in")
        beam_tfrec.convert("voc", input=f"{scratch}/in", output=f"{scratch}/out")
        flags = f"--window-size={WIDTH},{HEIGHT}", f"--screenshot={scratch}/page.png"
        chromium(Path(scratch, "out/report.html"), Path(scratch), "--hide-scrollbars", *flags)
        page = Image.open(f"{scratch}/page.png").convert("RGB")
        small = page.quantize(256, Image.Quantize.MAXCOVERAGE, 3, dither=Image.Dither.NONE)
        small.save(Path(__file__).with_name("report.png"), optimize=True)


if __name__ == "__main__":
    main()
