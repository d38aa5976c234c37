"""Semantic segmentation: a mask file for each image."""

from beam_tfrec.formats.segmentation.format import Segmentation

__all__ = ["Segmentation"]
