"""A text file of any size in blocks of whole lines, and JSON Lines from those."""

import gzip
import io
import json
import re
import zlib
from collections.abc import Generator, Iterable, Iterator
from functools import partial
from typing import BinaryIO, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from beam_tfrec import limits, storage
from beam_tfrec.errors import DatasetError
from beam_tfrec.model import File
from beam_tfrec.storage.streams import RangeReader
from beam_tfrec.tables.chunk import CHUNK_BYTES, Chunk, spans

_NOT_LINES = (
    "is one JSON document, and a table has one object a line (`jq -c '.[]'` makes that of a list). "
    "COCO JSON is for pipelines.coco, and {path: label} for pipelines.classification."
)


class Block(NamedTuple):
    line: int  # the number of its first
    text: str


def _count_lines(text: str) -> int:
    lone_returns = text.count("\r") - text.count("\r\n") if "\r" in text else 0
    return text.count("\n") + lone_returns


def _unzipped(stream: BinaryIO) -> BinaryIO:
    zipped = stream.read(2) == b"\x1f\x8b"
    stream.seek(0)
    return gzip.open(stream) if zipped else stream  # type: ignore[return-value]


def _opened(file: File, size: int) -> BinaryIO:
    """A store reads far ahead, which is wasted where only a large file's start is wanted."""
    if not size or file.size < 4 * size:
        return storage.open(file)
    return io.BufferedReader(RangeReader(file.size, partial(storage.read, file)), 2 * size)


def blocks(file: File, size: int = 0) -> Generator[Block, None, None]:
    line = 1
    try:
        with _opened(file, size) as stored:
            stream = _unzipped(stored)
            encoding = json.detect_encoding(stream.read(4))
            stream.seek(0)
            # A byte that is not text is let through, so that encoding it again finds its line.
            reader = io.TextIOWrapper(stream, encoding, "surrogateescape", newline="")
            while text := reader.read(size or CHUNK_BYTES):
                rest = reader.readline(limits.ROW_CHARACTERS)
                if len(rest) == limits.ROW_CHARACTERS:
                    raise DatasetError(
                        f"{file.name}: line {line + _count_lines(text)} has more than "
                        f"{limits.ROW_CHARACTERS:,} characters. COCO JSON is for pipelines.coco."
                    )
                text += rest
                if not text.isascii():
                    text.encode()
                yield Block(line, text)
                line += _count_lines(text)
    except UnicodeError as error:
        line += _count_lines(text[: error.start]) if isinstance(error, UnicodeEncodeError) else 0
        raise DatasetError(
            f"{file.name}: line {line} is not UTF-8. If the file is CSV or JSON Lines, "
            "save it as UTF-8."
        ) from None
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise DatasetError(f"{file.name} is not a whole gzip file: {error}.") from None


def is_json(text: str, source: str) -> bool:
    """Whether a file's first block is JSON, and not CSV. It is an error if it can be neither."""
    start = text[:4096].lstrip()
    if re.match(r"<[?!]|<\w+[^>]*>\s*<", start):
        raise DatasetError(f"{source} is XML or HTML. Pascal VOC XML is for pipelines.voc.")
    if start.startswith("version https://git-lfs"):
        raise DatasetError(f"{source} is a Git LFS pointer: fetch it with `git lfs pull`.")
    return bool(re.match(r'\[?\s*\{\s*"', start) or re.search(r"(?i)\.(nd)?jsonl?(\.gz)?$", source))


def _is_document(text: str) -> bool:
    """Whether JSON starts as a list or an indented object does, or is a COCO file on one line."""
    first = text.lstrip().partition("\n")[0].rstrip()
    is_coco = all(f'"{key}"' in first for key in ("images", "annotations", "categories"))
    return (
        first.startswith("[")
        or first.endswith(("{", "[", ","))
        or (is_coco and first == text.strip())
    )


def _lines(data: bytes) -> pa.Array:
    """With their ends, and in place. Arrow's `split_pattern` copies them, slowly."""
    ends = np.flatnonzero(np.frombuffer(data, np.uint8) == ord("\n")) + 1
    bounds = np.concatenate(([0], ends, [len(data)]), dtype=np.int32)
    return pa.StringArray.from_buffers(len(bounds) - 1, pa.py_buffer(bounds), pa.py_buffer(data))


def json_lines(texts: Iterable[Block], source: str) -> Iterator[Chunk]:
    """The lines that hold something, with their numbers. Other workers decode them."""
    for first, text in texts:
        if first == 1 and _is_document(text):
            raise DatasetError(f"{source} {_NOT_LINES}")
        ended = text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text
        lines = pc.ascii_trim_whitespace(_lines(ended.encode()))
        filled = np.flatnonzero(pc.binary_length(lines))
        # Few enough that a chunk stays small even if each line has keys of its own.
        for start, count in spans(len(filled), max(len(text), 512 * len(filled))):
            places = filled[start : start + count]
            columns = {"text": lines.take(places), "number": pa.array(places + first)}
            yield Chunk(columns, count, {"text": "lines"})
