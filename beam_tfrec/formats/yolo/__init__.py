"""YOLO: one text file an image, as Ultralytics and Darknet lay them out."""

from beam_tfrec.formats.yolo.format import Yolo

__all__ = ["Yolo"]
