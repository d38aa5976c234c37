"""The members of zip and tar files, as files. None is ever written under its own name."""

import contextlib
import re
import stat
import struct
import zipfile
from collections.abc import Iterator
from itertools import islice
from typing import Any, NamedTuple

from msgspec.structs import replace
from zlib_ng import gzip_ng, zlib_ng

from beam_tfrec import limits, storage
from beam_tfrec.errors import DatasetError, StorageError
from beam_tfrec.model import File
from beam_tfrec.storage import blobs
from beam_tfrec.storage.local import portable_name
from beam_tfrec.storage.spills import Spill, Spills

_RECORD = 512
_EMPTY = bytes(_RECORD)
_HEADER = struct.Struct("100s24x12s12x8sc100x6s82x155s")
_EXTENSIONS = b"xgXLK"  # headers whose content describes the next member
_EXTENSION_BYTES = 1 << 20
_PAX = re.compile(rb"(?m)^\d+ (path|size|GNU\.sparse)[.\w]*=(.*)$")
_BLOCK = 4 << 20
_PEEKED = 256
_LINK = "It is a link, and links in an archive are not followed"
_DAMAGE: tuple[Any, ...] = (
    *(ValueError, EOFError, OSError, NotImplementedError, struct.error),
    *(zlib_ng.error, zipfile.BadZipFile),
)


class Member(NamedTuple):
    name: str
    size: int
    start: int
    refusal: str = ""  # why it is not read


def _plain_name(name: str) -> str:
    """Where unpacking would put it: `..` and a leading `/` lead nowhere."""
    if name.startswith((".", "/")) or "/." in name or "//" in name or "\\" in name:
        return "/".join(x for x in re.split(r"[/\\]", name) if x not in ("", ".", ".."))
    return name


def _unpack_it(archive: File, cause: str) -> DatasetError:
    return DatasetError(f"{blobs.title(archive.path)}: {cause}. Unpack it, and give the folder.")


def _check_size(archive: File, unpacked: int) -> None:
    if unpacked > (limit := limits.ARCHIVE_BYTES + limits.ARCHIVE_RATIO * archive.size):
        raise DatasetError(
            f"{blobs.title(archive.path)} has {archive.size:,} bytes, and would unpack to more "
            f"than the limit of {limit:,}. If you trust it, unpack it and give the folder."
        )


@contextlib.contextmanager
def _explained(archive: File) -> Iterator[None]:
    try:
        yield
    except _DAMAGE as error:
        raise StorageError(
            f"{blobs.title(archive.path)} is damaged, or is no zip or tar file "
            f"({str(error).rstrip('.')}). Download or make it again."
        ) from None


def _is_in_zip(file: File) -> bool:
    """Then a range of it cannot be read by itself."""
    return blobs.is_blob(file.path) and blobs.blob_at(file.path).crc32 >= 0


def _in_place(archive: File, member: Member, length: int, *packing: Any) -> File:
    shown = f"{blobs.title(archive.path)}/{member.name}"
    place = archive.path, archive.version, member.start, length, member.size, shown
    return File(blobs.Blob(*place, *packing).path, member.name, member.size, archive.version)


def _number(field: bytes) -> int:
    return int.from_bytes(field[1:]) if field[0] == 0x80 else int(field.strip(b"\0 ") or b"0", 8)


class Tar:
    """One pass over a tar, gzipped or not. `tarfile` would take longer than converting does."""

    def __init__(self, archive: File, stream: Any, *, is_gzipped: bool) -> None:
        self._archive, self._stream = archive, stream
        self._has_ranges = not is_gzipped and not _is_in_zip(archive)

    def _take(self, size: int) -> bytes:
        data: bytes = self._stream.read(size)
        if len(data) < size:
            raise EOFError("it is cut short")
        return data

    def _extension(self, type: bytes, size: int) -> dict[bytes, bytes]:
        if size > _EXTENSION_BYTES:
            raise ValueError(f"a header has {size:,} bytes")
        if type == b"L":
            return {b"path": self._take(size)}
        return dict(_PAX.findall(self._take(size))) if type in b"xX" else {}

    def _header(self, record: bytes, said: dict[bytes, bytes]) -> tuple[str, int, bytes]:
        name, size, checksum, type, magic, prefix = _HEADER.unpack_from(record)
        # Adler-32 starts with one more than the bytes' sum, and is quicker than `sum`.
        total = (zlib_ng.adler32(record) & 0xFFFF) - 1 - sum(checksum) + 8 * ord(" ")
        if not checksum.strip(b"\0 ").isdigit() or (total - _number(checksum)) % 65521:
            raise ValueError("a header does not match its checksum")
        if magic == b"ustar\0" and prefix[0]:
            name = prefix.partition(b"\0")[0] + b"/" + name
        if type == b"S" or b"GNU.sparse" in said:
            raise _unpack_it(self._archive, "it holds a sparse file")
        size = int(said[b"size"]) if b"size" in said else _number(size)
        if size < 0:
            raise ValueError("a size is negative")
        return portable_name(said.get(b"path", name).partition(b"\0")[0]), size, type

    def __iter__(self) -> Iterator[Member]:
        """All but folders. A member can be read or kept until the next is asked for."""
        position, has_ended, said = 0, False, dict[bytes, bytes]()
        with _explained(self._archive):
            # To the very end: gzip's checksum is there, and so may be another tar.
            while len(record := self._stream.read(_RECORD)) == _RECORD:
                start = position = position + _RECORD
                if has_ended := record == _EMPTY:
                    _check_size(self._archive, position)
                    continue
                name, size, type = self._header(record, said)
                position += 0 if type in b"123456" else size + -size % _RECORD
                _check_size(self._archive, position)
                if type in _EXTENSIONS:
                    said |= self._extension(type, size)
                else:
                    said = {}
                    if type != b"5" and not name.endswith("/"):
                        other = _LINK if type in b"12" else "It is no regular file"
                        yield Member(_plain_name(name), size, start, other * (type not in b"07\0"))
                self._stream.seek(position)
            if not has_ended:
                raise EOFError("it is cut short")

    def _blocks(self, member: Member) -> Iterator[bytes]:
        with _explained(self._archive):
            for done in range(0, member.size, _BLOCK):
                yield self._take(min(_BLOCK, member.size - done))

    def read(self, member: Member) -> bytes:
        return b"".join(self._blocks(member))

    def keep(self, member: Member, spill: Spill) -> File:
        """The member as a file: in place if it can be, and else spilled."""
        if self._has_ranges:
            return _in_place(self._archive, member, member.size)
        return spill.add_blocks(self._blocks(member), member.name)


@contextlib.contextmanager
def open_tar(archive: File) -> Iterator[Tar]:
    with storage.open(archive) as stream:
        is_gzipped = stream.read(2) == b"\x1f\x8b"
        stream.seek(0)
        with gzip_ng.GzipNGFile(fileobj=stream) if is_gzipped else stream as plain:  # type: ignore[no-untyped-call]
            yield Tar(archive, plain, is_gzipped=is_gzipped)


def _zip_member(entry: zipfile.ZipInfo) -> Member:
    name = entry.filename
    if not name.isascii() and not entry.flag_bits & 0x800:
        with contextlib.suppress(UnicodeError):  # macOS and Linux write UTF-8, and do not say so
            name = name.encode("cp437").decode()
    refusal = _LINK * stat.S_ISLNK(entry.external_attr >> 16)
    return Member(_plain_name(name), entry.file_size, entry.header_offset, refusal)


def _zip_entries(archive: File) -> list[tuple[zipfile.ZipInfo, int]]:
    """All but folders, each with the bytes from its header to the next."""
    with _explained(archive), storage.open(archive) as stream, zipfile.ZipFile(stream) as opened:
        entries = sorted(opened.infolist(), key=lambda entry: entry.header_offset)
        ends = [*(entry.header_offset for entry in entries), opened.start_dir][1:]
        spans = [(x, end - x.header_offset) for x, end in zip(entries, ends, strict=True)]
        if any(x.header_offset < 0 or x.compress_size >= span for x, span in spans):
            raise ValueError("its members overlap")
    return [(x, span) for x, span in spans if not x.filename.endswith(("/", "\\"))]


def _zip_files(archive: File) -> Iterator[File | Member]:
    entries = _zip_entries(archive)
    _check_size(archive, sum(entry.file_size for entry, _ in entries))
    for entry, span in entries:
        member, method = _zip_member(entry), entry.compress_type
        if entry.flag_bits & 1:
            raise _unpack_it(archive, f"{member.name} needs a password")
        if method not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise _unpack_it(archive, f"{member.name} is compressed, but not by deflate")
        is_deflated = method == zipfile.ZIP_DEFLATED
        yield member if member.refusal else _in_place(archive, member, span, is_deflated, entry.CRC)


def is_zip(archive: File) -> bool:
    return storage.read(archive, 0, 4) in (b"PK\3\4", b"PK\5\6")


def peek(archive: File) -> list[Member]:
    """All of a zip's members, or a tar's first. Nothing is spilled."""
    if is_zip(archive):
        return [_zip_member(entry) for entry, _ in _zip_entries(archive)]
    with open_tar(archive) as tar:
        return list(islice(tar, _PEEKED))


def files_in(archive: File, spills: Spills) -> list[File | Member]:
    """A file for each member, or the member itself if it is refused."""
    if not is_zip(archive):
        with open_tar(archive) as tar, spills.of(archive, "members") as spill:
            return [member if member.refusal else tar.keep(member, spill) for member in tar]
    if _is_in_zip(archive):
        with spills.of(archive, "whole") as spill:
            copy = spill.add_blocks(storage.read_blocks(archive, 0, archive.size), archive.name)
        blob = blobs.blob_at(copy.path)._replace(title=blobs.title(archive.path))
        archive = replace(archive, path=blob.path)
    return list(_zip_files(archive))
