import gzip
import json
import multiprocessing
import pickle
import struct
import subprocess
import sys
import time

import numpy as np
import pytest
import tensorflow as tf
from hypothesis import given, settings
from hypothesis import strategies as st

from beam_tfrec import DatasetError, Records, limits
from beam_tfrec.codecs import tfrecord
from tests.helpers import read_records


def as_lists(record):
    return {
        key: list(value) if isinstance(value, list | np.ndarray) else [value]
        for key, value in record.items()
    }


def write_records(path, records, compression=""):
    with tf.io.TFRecordWriter(str(path), compression) as writer:
        for record in records:
            writer.write(record)
    return path


@pytest.mark.parametrize("options", [{}, {"compression": "gzip"}, {"image_encoding": "int64"}])
def test_iteration_and_indexing_agree_with_tensorflow(pets, options):
    records, expected = Records(pets(**options)), read_records(pets(**options))
    assert len(records) == 40
    assert list(map(as_lists, records)) == expected
    assert [as_lists(records[x]) for x in np.arange(-40, 40)] == expected * 2
    with pytest.raises(IndexError):
        records[40]


def test_types_of_values(shapes):
    records = Records(shapes(), split="train")
    assert records.classes == {3: "red", 7: "green", 90: "蓝色"}
    assert list(map(as_lists, records)) == read_records(shapes())
    [empty] = (x for x in records if x["image/filename"] == b"empty.png")
    assert (empty["image/width"], empty["image/object/class/text"]) == (48, [])
    assert empty["image/object/bbox/xmin"].dtype == np.float32
    assert empty["image/object/class/label"].dtype == np.int64


def test_another_tools_file(data):
    records = Records(data / "raccoon/data/test.record")
    assert len(records) == 40
    assert sum(len(x["image/object/class/label"]) for x in records) == 44
    assert as_lists(records[-1]) == as_lists(list(records)[-1])


def _send_names(records, connection):
    connection.send([records[x]["image/filename"] for x in range(len(records))])


def test_forked_and_pickled_copies_read_side_by_side(pets):
    records = Records(pets())
    expected = [x["image/filename"] for x in records]
    under_way = iter(records)
    assert next(under_way)["image/filename"] == records[0]["image/filename"]
    context, pipes = multiprocessing.get_context("fork"), []
    for copy in (records, records, pickle.loads(pickle.dumps(records))):
        ours, theirs = context.Pipe()
        context.Process(target=_send_names, args=(copy, theirs), daemon=True).start()
        pipes.append(ours)
    assert [pipe.poll(30) and pipe.recv() for pipe in pipes] == [expected] * 3
    assert [x["image/filename"] for x in under_way] == expected[1:]


def test_it_needs_neither_tensorflow_nor_beam(pets):
    script = f"import sys, beam_tfrec; beam_tfrec.Records({str(pets())!r})[0]; print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert not {"tensorflow", "apache_beam"} & set(modules)


def test_a_flipped_byte_is_caught_either_way(own_pets):
    shard = own_pets / "train-00000-of-00003.tfrecord"
    data = bytearray(shard.read_bytes())
    data[100] ^= 1
    shard.write_bytes(data)
    records = Records(own_pets)
    for read in (lambda: records[0], lambda: list(records)):
        with pytest.raises(DatasetError, match=f"{shard.name}, record 0: its data fails"):
            read()
    assert records[1]["image/width"] == 16


@pytest.mark.parametrize("index", [b"", b"0 10\n", b"0 x\n", b"0\n", b"0 " + b"9" * 30])
def test_a_damaged_index(own_pets, index):
    (own_pets / "index/train-00000-of-00003.idx").write_bytes(index)
    with pytest.raises(DatasetError, match="idx is damaged"):
        Records(own_pets)[0]


@pytest.mark.parametrize("change", [{"file": "../other.tfrecord"}, {"examples": "many"}])
def test_a_damaged_manifest(own_pets, change):
    manifest = json.loads((own_pets / "manifest.json").read_bytes())
    manifest["splits"]["train"]["shards"][0] |= change
    (own_pets / "manifest.json").write_text(json.dumps(manifest))
    with pytest.raises(DatasetError, match=r"manifest\.json is damaged"):
        Records(own_pets)


def test_a_plain_file_that_starts_like_gzip(tmp_path):
    path = write_records(tmp_path / "a", [bytes(0x8B1F)])
    assert path.read_bytes().startswith(b"\x1f\x8b")
    assert list(tfrecord.read_file(str(path))) == [bytes(0x8B1F)]


def test_gzip_members_are_read_one_after_another(tmp_path):
    members = [write_records(tmp_path / "a", [x], "GZIP").read_bytes() for x in (b"1", b"2")]
    (tmp_path / "a").write_bytes(b"".join(members))
    assert list(tfrecord.read_file(str(tmp_path / "a"))) == [b"1", b"2"]


@pytest.mark.parametrize("length", [limits.RECORD_BYTES + 1, 2**64 - 1])
@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_a_length_past_the_limit_is_refused_unread(tmp_path, length, pack):
    stated = struct.pack("<Q", length)
    # A record's last four bytes are the checksum of its data.
    checksum = write_records(tmp_path / "a", [stated]).read_bytes()[-4:]
    (tmp_path / "a").write_bytes(pack(stated + checksum + bytes(100)))
    started = time.process_time()
    with pytest.raises(DatasetError, match=f"record 0: .* the limit is {limits.RECORD_BYTES:,}"):
        list(tfrecord.read_file(str(tmp_path / "a")))
    assert time.process_time() - started < 1


@settings(max_examples=400)
@given(
    records=st.lists(st.binary(max_size=40), max_size=5),
    compression=st.sampled_from(["", "GZIP"]),
    damage=st.data(),
)
def test_fuzz_damage_never_yields_a_wrong_record(tmp_path, records, compression, damage):
    path = write_records(tmp_path / "fuzz", records, compression)
    assert list(tfrecord.read_file(str(path))) == records
    whole = path.read_bytes()
    start = damage.draw(st.integers(0, len(whole)))
    end = damage.draw(st.sampled_from([start, start + 1, start + 9, len(whole)]))
    damaged = whole[:start] + damage.draw(st.binary(max_size=9)) + whole[end:]
    path.write_bytes(damaged)
    found = []
    try:
        for record in tfrecord.read_file(str(path)):
            found.append(record)
    except DatasetError as error:
        assert f"{path}, record {len(found)}: " in str(error)
    else:  # only a cut between two records, or a change to gzip's unchecked fields, may pass
        assert whole.startswith(damaged) or (compression and found == records)
    assert found == records[: len(found)]
