"""A file's records, and the objects in one."""

import contextlib
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from beam_tfrec import storage
from beam_tfrec.codecs import example, tfrecord
from beam_tfrec.codecs.example import Features
from beam_tfrec.features import boxes, keypoints, masks
from beam_tfrec.features.feature import Record
from beam_tfrec.findings import Rejection
from beam_tfrec.formats.shared import shapes, text
from beam_tfrec.formats.shared.packed import Numbering, aligned
from beam_tfrec.manifest import Manifest, ValueType
from beam_tfrec.model import Box, File
from beam_tfrec.storage.blobs import is_blob
from beam_tfrec.version import FORMAT_VERSION

_FOREIGN = Manifest(format_version=FORMAT_VERSION, splits={})
_OF_OBJECTS: dict[str, ValueType] = {
    boxes.ID: "int64",
    boxes.NAME: "bytes",
    **{f"image/object/{x}": "int64" for x in ("difficult", "truncated", "is_crowd")},
    "image/object/view": "bytes",
    "image/object/area": "float",
    masks.MASK: "bytes",
}
OBJECT_KEYS = *boxes.EDGES, *_OF_OBJECTS, *keypoints.OF_POINTS, keypoints.COUNT


class Stored(NamedTuple):
    data: bytes
    features: Features
    start: int | None  # of `data` in its file, if it can be read there


def read(file: File) -> Iterator[Stored]:
    with storage.open(file) as raw, contextlib.closing(tfrecord.decompressed(raw)) as stream:
        is_in_place, start = stream is raw and not is_blob(file.path), tfrecord.HEADER_BYTES
        for number, data in enumerate(tfrecord.read_stream(stream, file.name)):
            features, is_whole = example.parse_any(data)
            if not is_whole:
                raise tfrecord.record_error(file.name, number, "it is no tf.train.Example")
            yield Stored(data, features, start if is_in_place else None)
            start += len(data) + tfrecord.FRAMING_BYTES


def as_record(features: Features, image: str | None = None) -> Record:
    """`image` is the key of the image, where that is settled."""
    if image and image in features:
        features = {**features, "image/encoded": features[image]}
    return Record(features, _FOREIGN)


def spellings(key: str) -> tuple[str, ...]:
    """A standard key, and other tools' names for it."""
    return as_record({}).stored_keys(key)


def as_text(value: bytes | None) -> str:
    return (value or b"").decode(errors="backslashreplace")


def _numbers(record: Record, key: str) -> Sequence[float]:
    values = record.values(key, "float") or record.values(key, "int64")
    return text.numbers(values, [key] * len(values))


def _keypoints(record: Record, objects: int) -> tuple[tuple[str, ...], list[tuple[float, ...]]]:
    """Their names, and each object's points."""
    xs, ys = record.values(keypoints.X, "float"), record.values(keypoints.Y, "float")
    if not xs or not objects:
        return (), []
    count = len(xs) // objects
    if count * objects != len(xs) or len(ys) != len(xs):
        raise text.malformed(f"it has {len(xs)} keypoints for {objects} objects")
    flat: list[float] = []
    for x, y, visibility in aligned(xs, ys, record.values(keypoints.VISIBILITY, "int64")):
        is_absent = x != x or y != y  # NaN
        flat += (0, 0, 0) if is_absent else (x, y, 2 if visibility is None else visibility)
    names = map(as_text, record.values(keypoints.NAME, "bytes")[:count])
    points = [tuple(flat[3 * count * n : 3 * count * (n + 1)]) for n in range(objects)]
    return tuple(names) or tuple(map(str, range(count))), points


def objects(record: Record, numbering: Numbering) -> dict[str, Any]:
    """The fields of a `Sample` that describe them."""
    edges = [_numbers(record, key) for key in boxes.EDGES]
    if len(set(map(len, edges))) > 1:
        raise text.malformed("its four lists of edges differ in length")
    if (0, "") in record.classes(*boxes.CLASS_KEYS):  # as a class, it would move every id
        raise Rejection("class_unknown", "An object has the background's id, and no name")
    names, points = _keypoints(record, len(edges[0]))
    others = (record.values(key, type) for key, type in _OF_OBJECTS.items())
    rows = aligned(list(zip(*edges, strict=True)), points, *others)
    found = (
        Box(
            numbering.name(id, as_text(name)),
            *shapes.edges(box, "corners"),
            difficult=bool(difficult),
            truncated=bool(truncated),
            view=as_text(view) or "Unspecified",
            crowd=bool(crowd),
            area=area if area and area > 1 else None,  # some tools write a fraction
            mask=mask or b"",
            keypoints=own or (),
        )
        for box, own, id, name, difficult, truncated, crowd, view, area, mask in rows
    )
    return {"boxes": tuple(found), "keypoint_names": names}
