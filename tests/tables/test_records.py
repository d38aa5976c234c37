import io

import numpy as np
import pyarrow as pa
from apache_beam.io.tfrecordio import _TFRecordUtil
from hypothesis import given
from hypothesis import strategies as st

from beam_tfrec.engine import shuffle
from beam_tfrec.tables import bundles


@given(st.lists(st.binary(max_size=300), min_size=1))
def test_framing_is_that_of_beams_sink(values):
    expected = io.BytesIO()
    for value in values:
        _TFRecordUtil.write_record(expected, value)
    assert bundles.framed(pa.array(values, pa.large_binary())) == expected.getvalue()


@given(st.integers(0, 2**64 - 1), st.integers(1, 2**31))
def test_a_part_is_an_equal_range_of_keys(key, parts):
    [of_array] = shuffle.part_of(np.array([key], np.uint64), parts)
    assert of_array == shuffle.part_of(key, parts) == key * parts // 2**64


def test_bundles_are_merged_by_key_across_blocks(monkeypatch):
    monkeypatch.setattr("beam_tfrec.tables.chunk.CHUNK_BYTES", 64 * 7)
    keys = np.random.default_rng(0).integers(2**64, size=100, dtype=np.uint64)
    runs = [np.sort(run) for run in np.split(keys, [1, 60])]
    packed = [bundles.bundle(x, pa.array(b"%d" % key for key in x)) for x in runs]
    blocks = [block.to_pylist() for block in bundles.in_order(packed)]
    assert len(blocks) == 15
    assert [int(record) for block in blocks for record in block] == sorted(keys.tolist())
