"""Files that are a range of another file: an archive's members, and spilled images."""

import io
import struct
import threading
from collections.abc import Callable
from functools import lru_cache
from typing import Any, BinaryIO, NamedTuple

from zlib_ng import zlib_ng

from beam_tfrec.errors import StorageError
from beam_tfrec.storage.backend import Readable
from beam_tfrec.storage.streams import RangeReader
from beam_tfrec.threads import per_process

_SEPARATOR = "\0"  # which no path holds
_BLOCK = 4 << 20
_FETCHED = 1 << 20
_BUFFER = 1 << 18
_ZIP_HEADER = struct.Struct("<4s22xHH")  # its signature, and the lengths of what follows it


class Blob(NamedTuple):
    """Where such a file's bytes are. All of it is written into the file's path."""

    container: str
    version: str  # of the container
    start: int
    length: int  # in the container
    size: int  # once unpacked
    title: str  # its path as people write it
    deflated: bool = False
    crc32: int = -1  # only of a zip's member, whose range starts with its header

    @property
    def path(self) -> str:
        numbers = f"{self.start},{self.length},{self.size},{self.deflated:d},{self.crc32}"
        return _SEPARATOR.join((self.container, self.version, numbers, self.title))


def is_blob(path: str) -> bool:
    return _SEPARATOR in path


def blob_at(path: str) -> Blob:
    container, version, numbers, title = path.rsplit(_SEPARATOR, 3)
    start, length, size, deflated, crc32 = map(int, numbers.split(","))
    return Blob(container, version, start, length, size, title, bool(deflated), crc32)


def title(path: str) -> str:
    """Any file's path as people write it, for a message or a flag."""
    return path.rpartition(_SEPARATOR)[2]


def _damaged(blob: Blob, cause: object) -> StorageError:
    return StorageError(
        f"Cannot read {blob.title}: {title(blob.container)} is damaged, or changed while it was "
        f"read ({cause}). Download or make it again."
    )


def _fetch(store: Readable, blob: Blob, start: int, length: int) -> bytes:
    data = store.read(blob.container, blob.start + start, length, blob.version)
    if len(data) < length:
        raise _damaged(blob, "it is cut short")
    return data


class _Checkpoint(NamedTuple):
    """What it takes to go on from the start of a block."""

    consumed: int
    crc32: int
    inflater: Any


class _ZipReader:
    """Reads a zip's member at any position. Its checksum is tested with its last block."""

    def __init__(self, store: Readable, blob: Blob) -> None:
        self._store, self._blob, self._lock = store, blob, threading.Lock()
        inflater = zlib_ng.decompressobj(-zlib_ng.MAX_WBITS) if blob.deflated else None
        self._start = _fetch(store, blob, 0, min(_FETCHED, max(blob.length, _ZIP_HEADER.size)))
        signature, *lengths = _ZIP_HEADER.unpack_from(self._start)
        if signature != b"PK\3\4":
            raise _damaged(blob, "the member has no header")
        self._checkpoints = [_Checkpoint(_ZIP_HEADER.size + sum(lengths), 0, inflater)]
        self._latest = -1, b""

    def _packed(self, start: int, length: int) -> bytes:
        if start + length <= len(self._start):
            return self._start[start : start + length]
        return _fetch(self._store, self._blob, start, length)

    def _inflate(self, inflater: Any, consumed: int, size: int) -> tuple[bytes, int]:
        """Never more than `size` bytes, whatever the stream holds."""
        blob, pieces = self._blob, []
        while size:
            length = max(0, min(_FETCHED, blob.length - consumed))
            try:
                piece = inflater.decompress(self._packed(consumed, length), size)
            except zlib_ng.error as error:  # type: ignore[misc]
                raise _damaged(blob, error) from None
            consumed += length - len(inflater.unconsumed_tail)
            size -= len(piece)
            if size and (inflater.eof or not length):
                raise _damaged(blob, "the member is shorter than it says")
            pieces.append(piece)
        return b"".join(pieces), consumed

    def _unpack(self, number: int) -> bytes:
        blob, (consumed, crc32, inflater) = self._blob, self._checkpoints[number]
        size = min(_BLOCK, blob.size - number * _BLOCK)
        if inflater:
            data, consumed = self._inflate(inflater := inflater.copy(), consumed, size)
        else:
            data, consumed = self._packed(consumed, size), consumed + size
        crc32 = zlib_ng.crc32(data, crc32)
        if number * _BLOCK + size == blob.size and crc32 != blob.crc32:
            raise _damaged(blob, "the member does not match its checksum")
        if number + 1 == len(self._checkpoints):
            self._checkpoints.append(_Checkpoint(consumed, crc32, inflater))
        return data

    def _block(self, number: int) -> bytes:
        while self._latest[0] != number:
            nearest = min(number, len(self._checkpoints) - 1)
            self._latest = nearest, self._unpack(nearest)
        return self._latest[1]

    def read(self, start: int, end: int) -> bytes:
        with self._lock:
            return b"".join(
                self._block(offset // _BLOCK)[max(0, start - offset) : end - offset]
                for offset in range(start - start % _BLOCK, end, _BLOCK)
            )


# Or each range of a large member would be unpacked from the member's start.
_recent_readers: Callable[[], Callable[..., _ZipReader]] = per_process(
    lambda: lru_cache(maxsize=4)(_ZipReader)
)


class Blobs:
    """`store` gives the reader of a container, which may be a blob itself."""

    def __init__(self, store: Callable[[str], Readable]) -> None:
        self._store = store

    def stored_checksum(self, path: str) -> int | None:
        return None

    def read(
        self, path: str, start: int = 0, length: int | None = None, version: str = ""
    ) -> bytes:
        blob = blob_at(path)
        store = self._store(blob.container)
        end = blob.size if length is None else min(blob.size, start + length)
        if end <= start:
            return b""
        if blob.crc32 < 0:
            return _fetch(store, blob, start, end - start)
        is_once = blob.size <= _BLOCK or end - start == blob.size
        return (_ZipReader if is_once else _recent_readers())(store, blob).read(start, end)

    def expect(self, path: str, start: int = 0, length: int = 0) -> None:
        if (blob := blob_at(path)).length and not is_blob(blob.container):
            self._store(blob.container).expect(blob.container, blob.start, blob.length)

    def open(self, path: str, version: str = "") -> BinaryIO:
        reader = RangeReader(blob_at(path).size, lambda *range: self.read(path, *range))
        return io.BufferedReader(reader, _BUFFER)
