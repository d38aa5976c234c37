"""Ranges of other files, and spills."""

import os
import random
import zlib
from concurrent.futures import ThreadPoolExecutor

import google_crc32c
import pytest

from beam_tfrec import storage
from beam_tfrec.errors import StorageError
from beam_tfrec.model import File
from beam_tfrec.storage import blobs, spills


def member(tmp_path, content, *, deflated, damage=lambda packed: packed):
    header = b"PK\3\4" + bytes(26)
    packed = header + (zlib.compress(content, wbits=-15) if deflated else content)
    (tmp_path / "a.zip").write_bytes(b"before" + damage(packed) + b"after")
    place = str(tmp_path / "a.zip"), "", 6, len(packed), len(content), "a.zip/x"
    return File(blobs.Blob(*place, deflated, zlib.crc32(content)).path, "x", len(content))


@pytest.mark.parametrize("deflated", [False, True])
def test_any_range_of_a_member_is_read(tmp_path, monkeypatch, deflated):
    monkeypatch.setattr(blobs, "_BLOCK", 1000)
    monkeypatch.setattr(blobs, "_FETCHED", 64)
    rng = random.Random(0)
    content = b"".join(rng.randbytes(5) * rng.randrange(300) for _ in range(30))
    file = member(tmp_path, content, deflated=deflated)
    for _ in range(200):
        start, length = rng.randrange(len(content) + 9), rng.randrange(3000)
        assert storage.read(file, start, length) == content[start : start + length]
    with storage.open(file) as stream:
        assert stream.read() == storage.read(file) == content
    assert storage.checksum(file) == google_crc32c.value(content)


def test_a_range_is_whole_though_the_system_gives_it_in_pieces(tmp_path):
    """As it does with a tar's member of over 2 GiB. A pipe does so sooner."""
    os.mkfifo(pipe := tmp_path / "pipe")
    content = random.randbytes(4 << 20)
    with ThreadPoolExecutor() as pool:
        pool.submit(pipe.write_bytes, content)
        assert storage.read(str(pipe), 0, len(content)) == content


@pytest.mark.parametrize("deflated", [False, True])
@pytest.mark.parametrize("damage", [lambda x: x[:50] + b"?" + x[51:], lambda x: x[:50]])
def test_a_damaged_member_is_an_error(tmp_path, deflated, damage):
    file = member(tmp_path, bytes(range(200)) * 9, deflated=deflated, damage=damage)
    with pytest.raises(StorageError, match=r"a\.zip/x: .*a\.zip is damaged"):
        storage.read(file)


def test_a_spill_is_the_same_at_each_attempt_and_is_cleared(tmp_path, monkeypatch):
    monkeypatch.setattr(spills, "_FILE_BYTES", 10)
    folder, images = spills.Spills(str(tmp_path / "staging")), [b"a" * 7, b"", b"b" * 7, b"c"]

    def attempt():
        with folder.of(File("in/a.parquet", "a.parquet", 99, "1")) as spill:
            return [spill.add(data, f"{n}.jpg") for n, data in enumerate(images)]

    files = attempt()
    assert attempt() == files
    assert list(map(storage.read, files)) == images
    assert len(list((tmp_path / "staging").iterdir())) == 2
    folder.clear()
    assert not list(tmp_path.iterdir())
