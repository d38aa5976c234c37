"""Records as tensors, by the manifest's account of their features."""

from collections.abc import Mapping

import tensorflow as tf

from beam_tfrec.manifest import Key

Tensors = dict[str, tf.Tensor]
_DTYPES = {"bytes": tf.string, "float": tf.float32, "int64": tf.int64}


def _spec(feature: Key) -> object:
    dtype = _DTYPES[feature.type]
    if feature.optional or (feature.is_list and feature.length is None):
        return tf.io.FixedLenSequenceFeature([], dtype, allow_missing=True)
    return tf.io.FixedLenFeature([feature.length] if feature.is_list else [], dtype)


def _tensor(value: tf.Tensor, feature: Key) -> tf.Tensor:
    """One record's serialized tensor. One that the record lacks has no values."""
    if not feature.optional:
        return tf.ensure_shape(tf.io.parse_tensor(value, feature.dtype), feature.shape)
    values, rank = tf.reshape(value, [-1]), len(feature.shape or ())
    return tf.cond(
        tf.size(values) > 0,
        lambda: tf.ensure_shape(tf.io.parse_tensor(values[0], feature.dtype), [None] * rank),
        lambda: tf.zeros([0] * rank, feature.dtype),
    )


def parse(records: tf.Tensor, features: Mapping[str, Key]) -> Tensors:
    """One record, or a batch of records whose lists have equal lengths."""
    parsed: Tensors = tf.io.parse_example(records, {k: _spec(x) for k, x in features.items()})
    return parsed | {k: _tensor(parsed[k], x) for k, x in features.items() if x.dtype}


def _tensors(column: tf.Tensor, feature: Key) -> tf.Tensor:
    """A column of serialized tensors."""
    spec = tf.TensorSpec(feature.shape, feature.dtype)
    rank = spec.shape.rank

    def ragged(value: tf.Tensor) -> tf.RaggedTensor:
        return tf.RaggedTensor.from_tensor(_tensor(value, feature), ragged_rank=rank - 1)

    if spec.shape.is_fully_defined() and not feature.optional:
        return tf.map_fn(lambda value: _tensor(value, feature), column, fn_output_signature=spec)
    uneven = tf.RaggedTensorSpec([None] * rank, spec.dtype)
    return tf.map_fn(ragged, column, fn_output_signature=uneven)


def parse_rows(records: tf.Tensor, features: Mapping[str, Key]) -> Tensors:
    """A batch of a table's rows. Padding would invent values, so uneven columns are ragged."""
    specs = {key: _spec(feature) for key, feature in features.items()}
    for key, spec in specs.items():
        if isinstance(spec, tf.io.FixedLenSequenceFeature):
            specs[key] = tf.io.RaggedFeature(spec.dtype, row_splits_dtype=tf.int64)
    columns = tf.io.parse_example(records, specs)
    return {k: _tensors(x, features[k]) if features[k].dtype else x for k, x in columns.items()}
