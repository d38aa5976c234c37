"""Plant copies of a dataset's images in another split, and count those that a default run finds.

python -m benchmarks.planted FOLDER_OR_IDX_FILE...
"""

import argparse
import gzip
import json
import random
import re
import tempfile
from collections import Counter
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

import beam_tfrec

CLASSES = ("even", "odd")
FILTERS = (Image.Resampling.BILINEAR, Image.Resampling.BICUBIC, Image.Resampling.LANCZOS)
# The least and greatest scale, and how the copy is saved.
KINDS = {
    "q60": (1, 1, "jpg"),
    "half": (0.5, 0.5, "jpg"),
    "scaled": (0.5, 2, "jpg"),
    "png": (1, 1, "png"),
}


def images_in(source: Path, scratch: Path) -> list[Path]:
    """Those of a folder, less exact duplicates; or the digits of an MNIST file, as PNGs."""
    if source.is_dir():
        found = (x for x in source.rglob("*") if x.suffix.lower() in (".jpg", ".jpeg", ".png"))
        return list({x.read_bytes(): x for x in sorted(found)}.values())
    digits = np.frombuffer(gzip.decompress(source.read_bytes())[16:], np.uint8).reshape(-1, 28, 28)
    for number, digit in enumerate(digits):
        Image.fromarray(digit).save(scratch / f"{number}.png")
    return sorted(scratch.glob("*.png"))


def plant(original: Path, kind: str, stem: Path, rng: random.Random) -> None:
    least, most, suffix = KINDS[kind]
    picture = ImageOps.exif_transpose(Image.open(original))
    picture = picture.convert("L" if picture.mode == "L" else "RGB")
    scale = least * (most / least) ** rng.random()
    picture = picture.resize([round(x * scale) for x in picture.size], rng.choice(FILTERS))
    picture.save(f"{stem}.{suffix}", quality=60, compress_level=1)


def trial(source: Path, scratch: Path, copies: int) -> tuple[str, list[tuple]]:
    """A row of the table, and what was reported but not planted."""
    rng, originals, paths = random.Random(0), images_in(source, scratch), {}
    rng.shuffle(originals)
    data, half = scratch / "data", len(originals) // 2
    for number, original in enumerate(originals):
        split = "train" if number < half else "val"
        link = data / split / CLASSES[number % 2] / f"{number}{original.suffix}"
        link.parent.mkdir(parents=True, exist_ok=True)
        link.symlink_to(original.resolve())
        paths[link.stem] = original
    planted = Counter()
    for number, kind in zip(range(min(copies, half)), list(KINDS) * copies, strict=False):
        plant(originals[number], kind, data / "val" / CLASSES[number % 2] / f"{number}_{kind}", rng)
        paths[f"{number}_{kind}"] = originals[number]
        planted[kind] += 1
    output = scratch / "out"
    beam_tfrec.convert(
        "classification", input=data, output=output, check_only=True, max_rejected="100%"
    )
    found, others, odd = Counter(), [], []
    for line in map(json.loads, next(output.rglob("issues.jsonl")).read_text().splitlines()):
        name = Path(line["source"]).stem
        if line["code"] == "near_duplicate_across_splits":
            first = re.search(r"train/\w+/(\d+)", line["message"])[1]
            found[name.partition("_")[2]] += 1  # perhaps beside a copy that the dataset had
            others += [(paths[first], paths[name])] * (paths[first] != paths[name])
        elif line["code"].startswith("image_") and line["action"] == "noted" and "_" not in name:
            odd.append((line["code"], paths[name]))
    recall = " | ".join(f"{found[kind]}/{planted[kind]}" for kind in KINDS)
    return (
        f"| {source.name} | {len(originals):,} | {recall} | {len(others)} | {len(odd)} |",
        others + odd,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sources", nargs="+", type=Path)
    parser.add_argument("--copies", type=int, default=100)
    parser.add_argument("--others", type=Path, help="list here what was not planted")
    arguments = parser.parse_args()
    print(f"| Dataset | Images | {' | '.join(KINDS)} | Other pairs | Odd images |")
    listed = []
    for source in arguments.sources:
        with tempfile.TemporaryDirectory() as scratch:
            row, others = trial(source, Path(scratch), arguments.copies)
        print(row, flush=True)
        listed += (f"{one}\t{other}\n" for one, other in others)
    if arguments.others:
        arguments.others.write_text("".join(listed))


if __name__ == "__main__":
    main()
