"""One class an image: from its folder, its name or a list."""

from beam_tfrec.formats.classification.format import Classification

__all__ = ["Classification"]
