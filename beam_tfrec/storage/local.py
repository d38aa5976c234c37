"""Files on this machine."""

import contextlib
import errno
import os
import stat
import threading
import uuid
from collections.abc import Callable, Iterator, Sequence
from itertools import accumulate
from typing import BinaryIO, NamedTuple

import fasteners

from beam_tfrec.errors import StorageError
from beam_tfrec.model import File
from beam_tfrec.storage import page_cache
from beam_tfrec.storage.backend import NotFoundError
from beam_tfrec.storage.streams import joined_checksum, measure
from beam_tfrec.threads import map_ahead, per_process

# Python holds a name that is not UTF-8 as lone surrogates, which cannot be sent to a worker.
# They travel as private-use characters instead.
_PORTABLE = {0xDC00 + byte: 0x10FE00 + byte for byte in range(0x80, 0x100)}
_NATIVE = {portable: native for native, portable in _PORTABLE.items()}
_BUFFER = 1 << 20
PAGE = 1024
_COPIES_AT_ONCE = 16
_LEADS_NOWHERE = (errno.ENOENT, errno.ENOTDIR, errno.ELOOP)
_thread_lock = per_process(threading.Lock)


def _native(path: str) -> str:
    return path if path.isascii() else path.translate(_NATIVE)


def portable_name(name: bytes) -> str:
    """As a listing would show a file of this name."""
    text = name.decode(errors="surrogateescape")
    return text if text.isascii() else text.translate(_PORTABLE)


def _failure(verb: str, path: str, error: OSError) -> StorageError:
    if isinstance(error, FileNotFoundError) and os.path.islink(_native(path)):
        return StorageError(f"Cannot {verb} {path}: it is a link to a file that is not there.")
    kind = NotFoundError if isinstance(error, FileNotFoundError) else StorageError
    return kind(f"Cannot {verb} {path}: {error.strerror or error}.")


@contextlib.contextmanager
def _explained(verb: str, path: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise _failure(verb, path, error) from None


def _file(path: str, name: str, status: os.stat_result) -> File:
    # Tools restore mtime, but nothing can set ctime back.
    return File(path, name, status.st_size, f"{status.st_mtime_ns}.{status.st_ctime_ns}")


def _read_once(path: str) -> Iterator[bytes]:
    with _explained("read", path), open(path, "rb", buffering=0) as file:
        while block := file.read(_BUFFER):
            page_cache.release(file.fileno(), file.tell())
            yield block


class _Entries(NamedTuple):
    """Those of one folder that are still to be examined."""

    below: str = ""
    above: frozenset[str] = frozenset()  # the real paths on the way here
    names: str | None = None  # with slashes between them, or None until the folder is read


def _pages(root: str, cursor: _Entries) -> list[_Entries]:
    folder = _native(root + cursor.below)
    if (real := os.path.realpath(folder)) in cursor.above:  # a link back up the tree
        return []
    try:
        names = sorted(os.listdir(folder))
    except OSError as error:
        if error.errno in _LEADS_NOWHERE:
            return []
        raise _failure("list", root + cursor.below, error) from None
    pages = ("/".join(names[x : x + PAGE]) for x in range(0, len(names), PAGE))
    return [_Entries(cursor.below, cursor.above | {real}, page) for page in pages]


def _examine(root: str, page: _Entries, enter: Callable[[str], bool]) -> Iterator[File | _Entries]:
    folder = _native(root + page.below)
    for entry in (page.names or "").split("/"):
        name = page.below + (entry if entry.isascii() else entry.translate(_PORTABLE))
        try:
            status = os.stat(folder + entry)
        except OSError as error:
            if error.errno not in _LEADS_NOWHERE:
                raise _failure("examine", root + name, error) from None
            if os.path.islink(folder + entry):  # else it has just been deleted
                yield File(root + name, name, 0)
            continue
        if stat.S_ISREG(status.st_mode):
            yield _file(root + name, name, status)
        elif stat.S_ISDIR(status.st_mode) and enter(name):
            yield _Entries(name + "/", page.above)


class Local:
    in_flight, listed_alone = 1, 3 * PAGE

    def page(
        self, folder: str, cursor: _Entries | None, enter: Callable[[str], bool], ways: int
    ) -> list[File | _Entries]:
        root, cursor = folder.rstrip("/") + "/", cursor or _Entries()
        pages = [cursor] if cursor.names else _pages(root, cursor)
        return [*_examine(root, pages[0], enter), *pages[1:]] if pages else []

    def stat(self, path: str) -> File | None:
        if not os.path.isfile(_native(path)):
            return None
        with _explained("read", path):
            return _file(path, os.path.basename(path), os.stat(_native(path)))

    def is_folder(self, path: str) -> bool:
        return os.path.isdir(_native(path))

    def stored_checksum(self, path: str) -> int | None:
        return None

    def read(
        self, path: str, start: int = 0, length: int | None = None, version: str = ""
    ) -> bytes:
        try:
            # One unbuffered read may give less than was asked for: on Linux, never over 2 GiB.
            with open(_native(path), "rb", buffering=0 if length is None else -1) as file:
                if start:
                    file.seek(start)
                return file.read(-1 if length is None else length)
        except OSError as error:
            raise _failure("read", path, error) from None

    def expect(self, path: str, start: int = 0, length: int = 0) -> None:
        page_cache.fetch(_native(path), start, length)

    def open(self, path: str, version: str = "") -> BinaryIO:
        with _explained("read", path):
            return open(_native(path), "rb")

    @contextlib.contextmanager
    def create(self, path: str, *, once: bool = False) -> Iterator[BinaryIO]:
        folder = os.path.dirname(path)
        temporary = os.path.join(folder, f".{uuid.uuid4().hex}.tmp")
        try:
            with _explained("write", path):
                os.makedirs(folder, exist_ok=True)
                with open(temporary, "wb", _BUFFER) as file, page_cache.writing_behind(file):
                    yield file
                    # Or a power cut could leave it empty, with the dataset that it replaces gone.
                    file.flush()
                    os.fsync(file.fileno())
                os.replace(temporary, path)
        finally:
            with contextlib.suppress(OSError):
                os.unlink(temporary)

    def join(self, sources: Sequence[str], target: str) -> int | None:
        def copy(entry: tuple[str, int]) -> tuple[int, int]:
            with open(whole.name, "r+b", _BUFFER) as file:
                file.seek(entry[1])
                return measure(_read_once(entry[0]), file)

        with self.create(target) as whole:
            starts = accumulate(map(os.path.getsize, sources), initial=0)
            entries = zip(sources, starts, strict=False)
            return joined_checksum(map_ahead(copy, entries, _COPIES_AT_ONCE))

    def move(self, source: File, target: str) -> None:
        with _explained("write", target):
            if os.path.exists(source.path) and not os.path.lexists(target):
                os.makedirs(os.path.dirname(target), exist_ok=True)
                os.replace(source.path, target)

    def delete(self, file: File) -> None:
        with _explained("delete", file.path), contextlib.suppress(FileNotFoundError):
            os.unlink(file.path)
        # As in object storage, a folder ends with its last file.
        with contextlib.suppress(OSError):
            os.rmdir(os.path.dirname(file.path))

    def swap(self, path: str, expected: bytes | None, data: bytes) -> None:
        if (self.read(path) if os.path.exists(path) else None) == expected:
            with self.create(path) as file:
                file.write(data)

    @contextlib.contextmanager
    def lock(self, path: str) -> Iterator[None]:
        # A file lock belongs to the whole process, so threads need one of their own.
        with _thread_lock(), _explained("write", path), fasteners.InterProcessLock(path):
            yield
