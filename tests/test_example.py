import tensorflow as tf
from hypothesis import given
from hypothesis import strategies as st

from beam_tfrec.codecs.example import serialize

VALUES = {
    "bytes": st.binary(max_size=200),
    "float": st.floats(width=32),
    "int64": st.integers(-(2**63), 2**63 - 1),
}
LISTS = {"bytes": tf.train.BytesList, "float": tf.train.FloatList, "int64": tf.train.Int64List}
FEATURES = st.one_of(st.tuples(st.just(kind), st.lists(x)) for kind, x in VALUES.items())


@given(st.dictionaries(st.text(), FEATURES, min_size=1))
def test_our_examples_are_tensorflows(features):
    theirs = {
        key: tf.train.Feature(**{f"{kind}_list": LISTS[kind](value=values)})
        for key, (kind, values) in features.items()
    }
    expected = tf.train.Example(features=tf.train.Features(feature=theirs))
    assert serialize(features) == expected.SerializeToString(deterministic=True)
    assert serialize(dict(reversed(features.items()))) == serialize(features)
