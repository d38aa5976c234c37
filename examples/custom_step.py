"""Steps of your own: one changes each sample, and one skips some and adds a feature.

python examples/custom_step.py INPUT OUTPUT
"""

import sys

from msgspec.structs import replace

import beam_tfrec
from beam_tfrec import Sample


def without_difficult_objects(sample: Sample) -> Sample:
    return replace(sample, boxes=tuple(box for box in sample.boxes if not box.difficult))


def with_object_count(sample: Sample) -> Sample | None:
    return replace(sample, extra={"objects": len(sample.boxes)}) if sample.boxes else None


def main(input: str, output: str) -> None:
    steps = [without_difficult_objects, with_object_count]
    manifest = beam_tfrec.convert(input=input, output=output, steps=steps)
    print(manifest["samples"])


if __name__ == "__main__":
    main(*sys.argv[1:])
