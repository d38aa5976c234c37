"""Pascal VOC: one XML file an image, and lists of ids for the splits."""

from beam_tfrec.formats.voc.format import Voc

__all__ = ["Voc"]
