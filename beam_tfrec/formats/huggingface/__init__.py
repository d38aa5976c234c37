"""Hugging Face's Parquet and metadata files: a row for each image, with its label or objects."""

from beam_tfrec.formats.huggingface.format import Huggingface

__all__ = ["Huggingface"]
