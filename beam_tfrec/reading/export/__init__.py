"""`export`: a dataset's images and annotations as files again, which `convert` reads."""

from beam_tfrec.reading.export.dataset import export

__all__ = ["export"]
