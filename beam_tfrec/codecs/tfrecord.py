"""TFRecord's framing: a length and its checksum, then a record and its checksum."""

import contextlib
import struct
from collections.abc import Iterator
from itertools import count
from typing import Any, BinaryIO, cast

import google_crc32c
from zlib_ng import gzip_ng, zlib_ng

from beam_tfrec import limits, storage
from beam_tfrec.errors import DatasetError, StorageError

# A record's length, and a checksum each of that and of the record.
FRAMING_BYTES = 16
_HEADER = struct.Struct("<QI")
HEADER_BYTES = _HEADER.size
_FOOTER = struct.Struct("<I")
_GZIP_SIGNATURE = b"\x1f\x8b"
_ZLIB_SIGNATURES = b"x\x01", b"x\x5e", b"x\x9c", b"x\xda"


def masked(crc: Any) -> Any:
    """A CRC32C, or an array of them, as it is stored."""
    return ((crc >> 15 | crc << 17) + 0xA282EAD8) & 0xFFFFFFFF


def _masked_crc(data: bytes) -> int:
    crc: int = masked(google_crc32c.value(data))
    return crc


def _length(header: bytes) -> int | None:
    """The length that a header gives, if the header is sound."""
    if len(header) < _HEADER.size:
        return None
    length, checksum = _HEADER.unpack(header)
    return length if checksum == _masked_crc(header[:8]) else None


def record_error(path: str, number: int, cause: str) -> DatasetError:
    return DatasetError(f"{path}, record {number}: {cause}.")


def decompressed(file: BinaryIO) -> BinaryIO:
    """The stream of a file's records, whether or not it is gzipped."""
    start = file.read(_HEADER.size)
    file.seek(0)
    # A plain file starts with gzip's signature too, if its first record has 35,615 bytes.
    if start.startswith(_GZIP_SIGNATURE) and _length(start) is None:
        return cast(BinaryIO, gzip_ng.open(file, "rb"))  # type: ignore[no-untyped-call]
    return file


def _next_record(stream: BinaryIO) -> bytes | None:
    header = stream.read(_HEADER.size)
    if not header:
        return None
    length = _length(header)
    if length is None and header.startswith(_ZLIB_SIGNATURES):
        raise ValueError("the file is damaged, or is compressed as ZLIB; only GZIP is read")
    if length is None and len(header) < _HEADER.size:
        raise EOFError
    if length is None:
        raise ValueError("its length fails its checksum: the file is damaged, or is no TFRecord")
    if length > limits.RECORD_BYTES:
        raise ValueError(f"it has {length:,} bytes, and the limit is {limits.RECORD_BYTES:,}")
    record, footer = stream.read(length), stream.read(_FOOTER.size)
    if len(footer) < _FOOTER.size:
        raise EOFError
    if footer != _FOOTER.pack(_masked_crc(record)):
        raise ValueError("its data fails its checksum")
    return record


def read_stream(stream: BinaryIO, path: str, first: int = 0, offset: int = 0) -> Iterator[bytes]:
    """The verified records of a stream, from the one numbered `first`, which is at `offset`."""
    number = first
    try:
        stream.seek(offset)
        for number in count(first):  # noqa: B007
            if (record := _next_record(stream)) is None:
                return
            yield record
    except EOFError:
        raise record_error(path, number, "the file is cut short") from None
    except (gzip_ng.BadGzipFile, zlib_ng.error) as error:  # type: ignore[misc]
        raise record_error(path, number, f"the gzip stream is damaged ({error})") from None
    except ValueError as error:
        raise record_error(path, number, str(error)) from None
    except OSError as error:
        raise StorageError(f"Cannot read {path}: {error.strerror or error}.") from None


def read_file(path: str, first: int = 0, offset: int = 0) -> Iterator[bytes]:
    with storage.open(path) as file, contextlib.closing(decompressed(file)) as stream:
        yield from read_stream(stream, path, first, offset)
