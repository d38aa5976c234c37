"""Images that are embedded in a file, written out once so that only references are shuffled."""

import atexit
import contextlib
import hashlib
import re
import tempfile
import uuid
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import BinaryIO, NamedTuple

import msgspec

from beam_tfrec import storage
from beam_tfrec.model import File
from beam_tfrec.storage.blobs import Blob, title
from beam_tfrec.storage.streams import measure

_PREFIX = "spill-"
_SPILLED = re.compile(rb"/spill-[0-9a-f]{32}-\d+\0")
# A remote file waits on the worker's disk until it is whole.
_FILE_BYTES = 256 << 20


class Spill:
    """Takes the images of one source. The same calls give the same files, so a retry is safe."""

    def __init__(self, stem: str, source: File, stack: contextlib.ExitStack) -> None:
        self._stem, self._source, self._stack = stem, source, stack
        self._file: BinaryIO | None = None
        self._number = self._size = 0

    def add(self, data: bytes, name: str) -> File:
        """A file of these bytes, readable once the spill has ended. Messages call it `name`."""
        return self.add_blocks([data], name)

    def add_blocks(self, blocks: Iterable[bytes], name: str) -> File:
        if self._file is None or self._size >= _FILE_BYTES:
            self._stack.close()
            self._number, self._size = self._number + 1, 0
            self._file = self._stack.enter_context(storage.create(self._path, once=True))
        size, crc32c = measure(blocks, self._file)
        start, self._size = self._size, self._size + size
        shown = f"{title(self._source.path)}/{name}".replace("\0", "")
        blob = Blob(self._path, "", start, size, size, shown)
        return File(blob.path, name, size, self._source.version, crc32c)

    @property
    def _path(self) -> str:
        return f"{self._stem}-{self._number}"


class Spills(NamedTuple):
    """A folder that every worker can read."""

    folder: str

    @contextlib.contextmanager
    def of(self, source: File, *decisions: object) -> Iterator[Spill]:
        """`decisions` are all else that settles which images are added, such as the layout."""
        digest = hashlib.sha256(repr((source, decisions)).encode()).hexdigest()[:32]
        with contextlib.ExitStack() as stack:
            yield Spill(f"{self.folder}/{_PREFIX}{digest}", source, stack)

    def clear(self) -> None:
        for file in list(storage.walk(self.folder, lambda _: False)):
            if file.name.startswith(_PREFIX):
                storage.backend(self.folder).delete(file)


def temporary_spills(temp_location: str | None) -> Spills:
    """For a graph with no output, in which nothing knows when the last image has been read."""
    name = f"beam-tfrec-{uuid.uuid4().hex}"
    if temp_location:
        return Spills(f"{temp_location.rstrip('/')}/{name}")
    spills = Spills(Path(tempfile.gettempdir(), name).as_posix())
    atexit.register(spills.clear)
    return spills


def _with_titles(value: object) -> object:
    if isinstance(value, list):
        return list(map(_with_titles, value))
    return title(value) if isinstance(value, str) else value


def without_locations(encoded: bytes) -> bytes:
    """MessagePack for a fingerprint, which must not depend on where images were spilled."""
    if not _SPILLED.search(encoded):
        return encoded
    return msgspec.msgpack.encode(_with_titles(msgspec.msgpack.decode(encoded)))
