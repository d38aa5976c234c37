"""One dataset from a Pascal VOC and a COCO one, whose names for a class may differ.

python examples/merge.py VOC_FOLDER COCO_FOLDER OUTPUT
"""

import sys

from msgspec.structs import replace

import beam_tfrec
from beam_tfrec import Sample

COCO_NAMES = {
    "aeroplane": "airplane",
    "diningtable": "dining table",
    "motorbike": "motorcycle",
    "pottedplant": "potted plant",
    "sofa": "couch",
    "tvmonitor": "tv",
}


def with_coco_names(sample: Sample) -> Sample:
    boxes = (replace(box, name=COCO_NAMES.get(box.name, box.name)) for box in sample.boxes)
    return replace(sample, boxes=tuple(boxes))


def main(voc: str, coco: str, output: str) -> None:
    manifest = beam_tfrec.convert(input=[voc, coco], output=output, steps=[with_coco_names])
    for name, split in manifest["splits"].items():
        print(name, split["examples"], {x: count for x, count in split["classes"].items() if count})


if __name__ == "__main__":
    main(*sys.argv[1:])
