"""The image, classes and boxes of a record, under our keys or those that other tools use."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from msgspec import Struct
from PIL.Image import Image as Pixels

from beam_tfrec.codecs import images, jpeg, png
from beam_tfrec.codecs.example import Features, FeatureType
from beam_tfrec.codecs.header import Header, damaged
from beam_tfrec.reading.catalog import Catalog

EDGES = tuple(f"image/object/bbox/{edge}" for edge in ("xmin", "ymin", "xmax", "ymax"))
# As TensorFlow's tutorials, TFDS and Kaggle's datasets name things.
_OTHER_KEYS = {
    "image/encoded": ("image_raw", "img_raw", "image", "img"),
    "image/filename": ("filename", "file_name", "image_name"),
    "image/width": ("width",),
    "image/height": ("height",),
    "image/class/label": ("label", "class", "target"),
}


class Scene(Struct):
    """What a record says. Any part may be absent, and the parts may disagree."""

    image: bytes | None
    is_raw: bool  # uint8 pixels, not an encoded file
    size: tuple[int, int] | None
    digest: bytes
    filename: str
    of_objects: bool  # whether the labels and names are those of boxes, or of the whole image
    labels: Sequence[int]
    names: list[str]
    edges: list[Sequence[float]]  # the xmin of every box, then ymin, xmax, ymax
    masks: Sequence[bytes]

    @property
    def classes(self) -> list[str]:
        return self.names or list(map(str, self.labels))

    @property
    def boxes(self) -> list[tuple[float, ...]]:
        return list(zip(*self.edges, strict=False))

    def header(self) -> Header:
        """Raises a Rejection, as `pixels` does, if the image is not sound."""
        data = self.image or b""
        if not self.is_raw:
            return images.read_header(data)
        channels = _channels(data, self.size)
        if self.size is None or channels is None:
            raise damaged(f"{len(data):,} bytes are not the pixels of an image of its size")
        return Header("raw", *self.size, channels)

    def pixels(self, size: tuple[int, int]) -> Pixels:
        return images.decode(self.image or b"", self.header(), size, [])


def _channels(data: bytes, size: tuple[int, int] | None) -> int | None:
    """How many channels the bytes would have as an image of this size, if they could be one."""
    if size is None or min(size) < 1:
        return None
    return next((x for x in (1, 3) if len(data) == x * size[0] * size[1]), None)


def as_text(value: bytes) -> str:
    return value.decode(errors="backslashreplace")


def read_scene(features: Features, catalog: Catalog) -> Scene | None:
    """None for a table's row, or any other record with neither an image nor boxes."""
    if catalog.task == "table":
        return None

    def find(key: str, kind: FeatureType) -> Sequence[Any]:
        keys = (catalog.stored_key(key),) if catalog.task else (key, *_OTHER_KEYS.get(key, ()))
        return next((features[x][1] for x in keys if x in features and features[x][0] == kind), ())

    def first(key: str) -> bytes:
        return next(iter(find(key, "bytes")), b"")

    width, height = find("image/width", "int64"), find("image/height", "int64")
    size = (width[0], height[0]) if width and height else None
    image, is_raw = first("image/encoded"), first("image/format").lower() in (b"raw", b"int64")
    if is_raw and (numbers := find("image/encoded", "int64")):
        image = np.asarray(numbers).astype(np.uint8).tobytes()
    edges = [find(key, "float") for key in EDGES]
    # ImageNet's records have boxes, but only the whole image has a class.
    whole = find("image/class/label", "int64") and not (
        find("image/object/class/label", "int64") or find("image/object/class/text", "bytes")
    )
    of_objects = catalog.task == "detection" or (any(edges) and not whole)
    is_encoded = image.startswith((jpeg.SIGNATURE, png.SIGNATURE))
    if not catalog.task and not is_encoded:
        is_raw = is_raw or _channels(image, size) is not None
    # The standard key promises an image. One that merely has a likely name may hold anything.
    has_image = is_raw or is_encoded or catalog.stored_key("image/encoded") in features
    if not has_image and not any(edges):
        return None
    prefix = "image/object/class" if of_objects else "image/class"
    return Scene(
        image=image if has_image else None,
        is_raw=is_raw,
        size=size,
        digest=first("image/key/sha256"),
        filename=as_text(first("image/filename")),
        of_objects=of_objects,
        labels=find(f"{prefix}/label", "int64"),
        names=list(map(as_text, find(f"{prefix}/text", "bytes"))),
        edges=edges,
        masks=find("image/object/mask", "bytes"),
    )
