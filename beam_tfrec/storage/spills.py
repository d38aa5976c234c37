"""Images that are embedded in a file, written out once so that only references are shuffled."""

import atexit
import contextlib
import hashlib
import tempfile
import uuid
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO, NamedTuple

import google_crc32c

from beam_tfrec import storage
from beam_tfrec.folder import STAGING
from beam_tfrec.model import File
from beam_tfrec.storage.blobs import Blob, title

_PREFIX = "spill-"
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
        if self._file is None or self._size >= _FILE_BYTES:
            self._stack.close()
            self._number, self._size = self._number + 1, 0
            self._file = self._stack.enter_context(storage.create(self._path, once=True))
        self._file.write(data)
        start, self._size = self._size, self._size + len(data)
        shown = f"{title(self._source.path)}/{name}".replace("\0", "")
        blob = Blob(self._path, "", start, len(data), len(data), shown)
        return File(blob.path, name, len(data), self._source.version, google_crc32c.value(data))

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


def spills_for(output: str | None, temp_location: str | None = None) -> Spills:
    """With no output, nothing in the graph knows when the last image has been read."""
    if output:
        return Spills(f"{output}/{STAGING}")
    name = f"beam-tfrec-{uuid.uuid4().hex}"
    if temp_location:
        return Spills(f"{temp_location.rstrip('/')}/{name}")
    spills = Spills(Path(tempfile.gettempdir(), name).as_posix())
    atexit.register(spills.clear)
    return spills
