"""COCO: one JSON file of instances for each split."""

from beam_tfrec.formats.coco.format import Coco

__all__ = ["Coco"]
