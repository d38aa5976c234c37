"""Other tools' TFRecords: Roboflow, the Object Detection API, DeepLab, TFDS and the tutorials."""

from beam_tfrec.formats.tfrecord.format import Tfrecord

__all__ = ["Tfrecord"]
