"""One file or folder a format: its layout, how that is detected, and how its files are parsed."""

from importlib import import_module
from typing import Any

from beam_tfrec.formats.shared.format import Format


def format_class(name: str) -> type[Format[Any]]:
    """Only its own module, and so only its own libraries, are imported."""
    module = import_module(f"{__name__}.{name}")
    format: type[Format[Any]] = getattr(module, name.title().replace("_", ""))
    return format
