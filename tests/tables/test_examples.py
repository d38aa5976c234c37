import numpy as np
import pyarrow as pa
from hypothesis import given
from hypothesis import strategies as st

from beam_tfrec.tables import columns, examples

# Lengths on both sides of those at which a size takes another byte.
LONG = st.sampled_from([110, 125, 126, 127, 128, 16_370, 16_384]).map(bytes)
TYPES = {
    "int64": (pa.int64(), st.integers(-(2**63), 2**63 - 1) | st.integers(0, 300)),
    "float": (pa.float32(), st.floats(width=32, allow_nan=False)),
    "bytes": (pa.binary(), st.binary(max_size=9) | LONG),
}


@st.composite
def tables(draw):
    count = draw(st.integers(1, 5))
    keys = st.text(max_size=5) | st.just("k" * 130)
    types = draw(st.dictionaries(keys, st.sampled_from(list(TYPES)), min_size=1, max_size=4))
    sizes = {key: draw(st.sampled_from([(1, 1), (0, 1), (0, 40)])) for key in types}
    rows = {k: st.lists(TYPES[types[k]][1], min_size=a, max_size=b) for k, (a, b) in sizes.items()}
    return {key: (type, [draw(rows[key]) for _ in range(count)]) for key, type in types.items()}


@given(tables())
def test_records_are_those_of_tensorflow(table):
    import tensorflow as tf

    entries = []
    for key, (type, rows) in table.items():
        column = pa.array(rows, pa.list_(TYPES[type][0]))
        entries.append(examples.entries(key, type, column.flatten(), columns.offsets(column)))
    for row, record in enumerate(examples.assembled(entries, len(rows)).to_pylist()):
        features = {
            key: tf.train.Feature(**{f"{type}_list": {"value": rows[row]}})
            for key, (type, rows) in table.items()
        }
        expected = tf.train.Example(features={"feature": features})
        assert tf.train.Example.FromString(record) == expected
        assert len(record) == expected.ByteSize()


def test_a_wide_table():
    import tensorflow as tf

    row = np.array([0, 1])
    entries = [examples.entries(f"c{n}", "int64", pa.array([n]), row) for n in range(100)]
    [record] = examples.assembled(entries, 1).to_pylist()
    features = tf.train.Example.FromString(record).features.feature
    assert [features[f"c{n}"].int64_list.value[0] for n in range(100)] == list(range(100))


def test_the_bytes_of_a_record_are_fixed():
    entries = examples.entries("a", "int64", pa.array([300]), np.array([0, 1]))
    assert examples.assembled([entries], 1)[0].as_py().hex() == "0a0d0a0b0a016112061a040a02ac02"
