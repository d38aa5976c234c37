"""JPEG: reading the header, and proving that the rest decodes."""

import re
from typing import Any

import simplejpeg

from beam_tfrec.codecs import pixels
from beam_tfrec.codecs.header import Header, damaged, exif_orientation
from beam_tfrec.findings import Rejection

SIGNATURE = b"\xff\xd8\xff"  # libjpeg asks for only two of these bytes, TensorFlow for all
_START, _SCAN, _APP0, _APP1, _APP2 = 0xD8, 0xDA, 0xE0, 0xE1, 0xE2
_FRAMES = frozenset(range(0xC0, 0xD0)) - {0xC4, 0xC8, 0xCC}
_TENSORFLOW_FRAMES = frozenset((0xC0, 0xC1, 0xC2, 0xC9, 0xCA))  # not lossless or hierarchical
_NO_SEGMENT = frozenset((0x00, 0x01, *range(0xD0, 0xD8), 0xFF))
_HARMLESS = re.compile("extraneous bytes|unknown JFIF revision|Invalid SOS parameters|Adobe color")
# Zeros that coded data follows. Zeros before a marker are padding.
_ZEROED_BLOCK = re.compile(rb"(?<!\x00)\x00{64,}+(?!\xff[^\x00])")
_BEFORE_END = re.compile(r"(\d+) extraneous bytes before marker 0xd9")
_END = b"\xff\xd9"


def _segments(data: bytes) -> list[tuple[int, int, int]]:
    """The marker, start and end of each segment up to the first scan's, past any stray bytes."""
    segments, start, marker = [], 2, 0
    try:
        while marker != _SCAN:
            if data[start] != 0xFF or data[start + 1] in _NO_SEGMENT:
                start = data.index(0xFF, start + 1)
                continue
            marker, end = data[start + 1], start + 2
            if marker != _START:
                end += data[end] << 8 | data[end + 1]
            segments.append((marker, start, end))
            start = end
    except (IndexError, ValueError):
        raise damaged("it is cut short before its pixels begin") from None
    return segments


def header(data: bytes) -> Header:
    frame, exif, starts_twice = b"", b"", False
    for marker, start, end in _segments(data):
        if marker in _FRAMES:
            frame = frame or data[start:end]
        elif marker == _START:
            starts_twice = True
        elif marker == _APP1 and not exif and data.startswith(b"Exif\0", start + 4):
            exif = data[start + 4 : end]
    if len(frame) < 10:
        raise damaged("it has no frame header")
    if frame[4] != 8 or frame[9] not in (1, 3, 4):
        raise Rejection(
            "image_unsupported", f"It is a JPEG of {frame[9]} channels of {frame[4]} bits"
        )
    return Header(
        "jpeg" if frame[1] in _TENSORFLOW_FRAMES else "lossless jpeg",
        width=int.from_bytes(frame[7:9]),
        height=int.from_bytes(frame[5:7]),
        channels=frame[9],
        orientation=exif_orientation(exif) if exif else 1,
        starts_twice=starts_twice,
    )


def _rebuilt(data: bytes, without: tuple[int, ...]) -> tuple[bytes, bytes]:
    """The header, less stray bytes and the segments named; and all that follows it."""
    segments = _segments(data)
    kept = [data[start:end] for marker, start, end in segments if marker not in without]
    return data[:2] + b"".join(kept), data[segments[-1][2] :]


def without_orientation(data: bytes) -> bytes:
    """The same coded pixels with no EXIF or XMP, either of which may hold an orientation."""
    return b"".join(_rebuilt(data, without=(_APP1,)))


def with_one_start(data: bytes) -> bytes:
    return b"".join(_rebuilt(data, without=(_START,)))


def without_stray_bytes(data: bytes, channels: int) -> bytes | None:
    """The same coded pixels in a file that draws no warning, if stray bytes were its only fault."""
    head, scans = _rebuilt(data, without=())
    if stray := _BEFORE_END.search(_complaint(head + scans, channels) or ""):
        end = scans.index(_END)
        scans = scans[: end - int(stray[1])] + scans[end:]
    return None if _complaint(head + scans, channels) else head + scans


def decode_strictly(data: bytes, channels: int, at_least: tuple[int, int]) -> Any:
    """Pixels at the smallest scale that covers `at_least`. Any libjpeg warning is a ValueError.

    All coded data is read at any scale, so damage is found at a fraction of the cost.
    """
    colours = {1: "GRAY", 3: "RGB", 4: "CMYK"}[channels]
    return simplejpeg.decode_jpeg(data, colours, min_width=at_least[0], min_height=at_least[1])


def _complaint(data: bytes, channels: int) -> str | None:
    try:
        decode_strictly(data, 4 if channels == 4 else 1, (1, 1))
    except ValueError as error:
        return str(error).rpartition("(): ")[2]
    return None


def prove(data: bytes, found: Header) -> str | None:
    """Raise unless the image decodes whole. Returns libjpeg's warning, if it was harmless."""
    if found.starts_twice:
        raise damaged("it has a second start marker")
    first = _complaint(data, found.channels)
    if first is None:
        return None
    # Decoding stops at the first warning, so one about the header could hide damage behind it.
    head, scans = _rebuilt(data, without=(_APP0, _APP2))  # JFIF, and the colour profile
    second = _complaint(head + scans, found.channels)
    if second is None:
        return first
    if _END not in scans:
        raise damaged("it is cut short")
    if _ZEROED_BLOCK.search(scans, 0, scans.index(_END) + len(_END)):
        raise damaged("a block of it is zeroed")
    # The fast decoder knows only the usual chroma layouts; TensorFlow and Pillow read them all.
    unusual = "subsampling" in second
    if not unusual and not _HARMLESS.search(second):
        raise damaged(second)
    pixels.decode(data)
    return None if unusual else first
