"""A record's image as a file."""

from typing import NamedTuple

import numpy as np

from beam_tfrec.codecs import png
from beam_tfrec.features import image
from beam_tfrec.features.feature import Record
from beam_tfrec.formats.shared import names
from beam_tfrec.reading.export.names import Names


class NewFile(NamedTuple):
    name: str  # below the export's folder
    data: bytes


def image_file(record: Record, folder: str, taken: Names) -> NewFile:
    """With the stored bytes, or as a PNG if those are bare pixels."""
    stored = image.decode(record)
    assert stored is not None, "every record of ours has its image"
    data, header = stored.data, stored.header()
    if stored.is_raw:
        data = png.encode(np.frombuffer(data, np.uint8).reshape(header.height, header.width, -1))
    filename = image.filename(record).replace("\\", "/")
    is_jpeg, suffix = header.format == "jpeg", filename.rpartition(".")[2]
    if suffix.lower() not in (("jpg", "jpeg") if is_jpeg else ("png",)):
        suffix = "jpg" if is_jpeg else "png"
    # An image and its annotation meet by stem, so the suffix does not tell two images apart.
    return NewFile(f"{folder}/{taken.new(folder, names.stem(filename))}.{suffix}", data)
