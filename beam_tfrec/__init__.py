"""Image datasets and tables to validated, shuffled, sharded TFRecords, and back."""

import gc
import logging
from importlib import import_module
from typing import TYPE_CHECKING, Any

from beam_tfrec.errors import DatasetError, Error, OutputError, StorageError, UsageError
from beam_tfrec.version import __version__

if TYPE_CHECKING:
    from beam_tfrec.model import Box, Finding, Sample
    from beam_tfrec.reading.load import load
    from beam_tfrec.reading.records import Records
    from beam_tfrec.running.launch import convert
    from beam_tfrec.transforms.public import (
        BuildExamples,
        ReadSamples,
        ShuffleSamples,
        ValidateSamples,
    )

__all__ = [
    "Box",
    "BuildExamples",
    "DatasetError",
    "Error",
    "Finding",
    "OutputError",
    "ReadSamples",
    "Records",
    "Sample",
    "ShuffleSamples",
    "StorageError",
    "UsageError",
    "ValidateSamples",
    "__version__",
    "convert",
    "load",
]

# Imported on first use: reading needs no Beam, and converting no TensorFlow.
_HOMES = {
    "model": ("Box", "Finding", "Sample"),
    "reading.load": ("load",),
    "reading.records": ("Records",),
    "running.launch": ("convert",),
    "transforms.public": ("BuildExamples", "ReadSamples", "ShuffleSamples", "ValidateSamples"),
}


def __getattr__(name: str) -> Any:
    module = next((module for module, names in _HOMES.items() if name in names), None)
    if module is None:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    collecting, disabled = gc.isenabled(), logging.root.manager.disable
    gc.disable()  # importing makes no garbage, and looking for some takes a fifth of its time
    logging.disable(max(disabled, logging.WARNING))  # Beam warns of each extra that it lacks
    try:
        return getattr(import_module(f"{__name__}.{module}"), name)
    finally:
        logging.disable(disabled)
        if collecting:
            gc.enable()
