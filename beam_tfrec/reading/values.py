"""A record's bytes as Python values."""

from collections.abc import Callable, Mapping, Sequence
from operator import attrgetter, itemgetter
from typing import Any

import numpy as np
from google.protobuf.message import DecodeError

from beam_tfrec.codecs.example import (
    Example,
    Features,
    FeatureType,
    features_of,
    is_whole,
    parse_any,
    to_message,
)
from beam_tfrec.manifest import Key
from beam_tfrec.reading.tensors import as_array

Values = dict[str, Any]
_DTYPES: dict[str, np.dtype[Any]] = {"float": np.dtype(np.float32), "int64": np.dtype(np.int64)}
# Protobuf's own conversion to an array has a fixed cost, which only longer lists repay.
_SHORT = 32


def parse(record: bytes) -> Features:
    """Of a SequenceExample, the features of its context."""
    return parse_any(record)[0]


def _as_list(kind: FeatureType) -> Callable[[Sequence[Any]], Any]:
    if kind == "bytes":
        return itemgetter(slice(None))
    dtype = _DTYPES[kind]
    return lambda values: np.array(values[:] if len(values) < _SHORT else values, dtype)


def _converter(feature: Key) -> Callable[[Sequence[Any]], Any]:
    if feature.is_list:
        return _as_list(feature.type)
    dtype = feature.dtype
    only = itemgetter(0) if dtype is None else lambda values: as_array(values[0], dtype)
    return (lambda values: only(values) if values else None) if feature.optional else only


def _decode_unknown(record: bytes) -> Values:
    """With no manifest, nothing tells a scalar from a list of one, so all are lists."""
    if not is_whole(message := to_message(record)):
        raise ValueError("it is no tf.train.Example (a SequenceExample or a tensor is not read)")
    return {key: _as_list(kind)(values) for key, (kind, values) in features_of(message).items()}


def decoder(features: Mapping[str, Key]) -> Callable[[bytes], Values]:
    """A function from a record to its values, which raises a ValueError for a wrong record."""
    steps = [
        (key, attrgetter(f"{x.type}_list.value"), _converter(x)) for key, x in features.items()
    ]

    def decode(record: bytes) -> Values:
        try:
            stored = Example.FromString(record).features.feature
            return {key: convert(values(stored[key])) for key, values, convert in steps}
        except (DecodeError, IndexError):
            raise ValueError("it does not have the features that the manifest lists") from None

    return decode if features else _decode_unknown
