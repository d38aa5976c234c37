"""A few of a listing's files, to settle what the numbers of a box mean."""

import bisect
import zlib

from beam_tfrec.formats.shared import names
from beam_tfrec.model import File


class Specimens:
    """The same files in whatever order they are listed, and spread over all folders."""

    def __init__(self, count: int) -> None:
        self._count = count
        self._kept: list[tuple[int, str, File]] = []

    def offer(self, file: File) -> None:
        # By stem, so that namesakes are kept together and none stands in for another.
        entry = zlib.crc32(names.stem(file.name).encode()), file.name, file
        if len(self._kept) < self._count or entry[:2] < self._kept[-1][:2]:
            bisect.insort(self._kept, entry, key=lambda kept: kept[:2])
            del self._kept[self._count :]

    @property
    def files(self) -> list[File]:
        return [file for _, _, file in self._kept]
