"""Joining a shard's parts, and indexing its records."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import msgspec
import numpy as np

from beam_tfrec import folder, storage
from beam_tfrec.codecs.tfrecord import FRAMING_BYTES
from beam_tfrec.engine.commit import staging_path
from beam_tfrec.engine.existing import Existing, Piece
from beam_tfrec.options import Options
from beam_tfrec.storage.streams import joined_checksum, measure

_LINES_AT_ONCE = 4096  # so that Python uses the same memory again


class WrittenPart(NamedTuple):
    number: int
    fingerprint: str
    piece: Piece
    crc32c: int
    lengths: list[int]


class JoinedShard(NamedTuple):
    split: str
    number: int  # as planned; empty shards leave gaps
    path: str  # in staging, or already published
    index_path: str | None
    examples: int
    size: int
    crc32c: int
    parts: dict[str, int]  # the size of each, by fingerprint


def copy_pieces(pieces: Sequence[Piece], output: str) -> tuple[str, int]:
    """A staged file of the pieces, and its checksum. Gzipped parts join into one valid file too."""
    path, sources = staging_path(output), [piece.path for piece in pieces]
    are_whole = all(source.startswith(f"{output}/{folder.STAGING}/") for source in sources)
    if are_whole and (crc32c := storage.backend(output).join(sources, path)) is not None:
        return path, crc32c
    with storage.create(path) as file:
        blocks = (block for piece in pieces for block in storage.read_blocks(*piece))
        return path, measure(blocks, file)[1]


def _as_lines(pairs: Any) -> bytes:
    """A JSON encoder spells numbers in a third of the time that formatting takes."""
    text = np.frombuffer(bytearray(msgspec.json.encode(pairs.ravel().tolist())), np.uint8)[1:]
    commas = np.flatnonzero(text == ord(","))
    text[commas[::2]], text[commas[1::2]], text[-1] = b" \n\n"
    return text.tobytes()


def _write_index(parts: list[WrittenPart], output: str) -> str:
    path, start = staging_path(output), 0
    with storage.create(path) as file:
        for part in parts:
            sizes = np.array(part.lengths, np.int64) + FRAMING_BYTES
            pairs = np.column_stack((start + np.cumsum(sizes) - sizes, sizes))
            for first in range(0, len(pairs), _LINES_AT_ONCE):
                file.write(_as_lines(pairs[first : first + _LINES_AT_ONCE]))
            start += part.piece.length
    return path


def assemble(
    split: str, number: int, written: Iterable[WrittenPart], existing: Existing, options: Options
) -> JoinedShard:
    """The shard of these parts. Nothing is copied if some file holds just them already."""
    parts = sorted(written)
    sizes = {part.fingerprint: part.piece.length for part in parts}
    path, size = parts[0].piece.path, sum(sizes.values())
    in_one_file = all(part.piece.path == path for part in parts)
    whole = storage.stat(path) if in_one_file else None
    if whole and whole.size == size:
        crc32c = joined_checksum((part.piece.length, part.crc32c) for part in parts)
    else:
        path, crc32c = copy_pieces([part.piece for part in parts], options.folder)
    index = existing.indexes.get(path)
    if not index and options.compression == "none":
        index = _write_index(parts, options.folder)
    examples = sum(len(part.lengths) for part in parts)
    return JoinedShard(split, number, path, index, examples, size, crc32c, sizes)
