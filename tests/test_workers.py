from typing import Any

import numpy as np
import pytest

from beam_tfrec.transforms.workers import Machine, Workers, decoder, encode

NUMPY_VALUES = [
    np.arange(6, dtype=np.float32).reshape(2, 3).T,
    np.arange(3, dtype=">i2"),
    np.zeros((0, 4), np.uint8),
    np.array(7),
    np.array(["cat", "Äffchen"]),
    np.array(["2020-01-02"], "datetime64[D]"),
    np.float32(0.1),
    np.float64(0.1),
    np.uint64(2**64 - 1),
    np.bool_(True),
]


@pytest.mark.parametrize("value", NUMPY_VALUES, ids=repr)
def test_numpy_values_keep_their_type_and_shape(value):
    with Machine(1) as machine:
        for workers in (Workers(), machine):
            parcel = workers.pack([{"x": [value]}])
            [row] = workers.unpack(parcel, decoder(list[dict[str, Any]]))
            assert type(row["x"][0]) is type(value)
            np.testing.assert_array_equal(row["x"][0], value, strict=True)


def test_values_that_are_more_than_their_bytes_become_python_values():
    values = [np.array(["a", None], object), np.ma.array([1, 2], mask=[0, 1]), np.str_("")]
    assert decoder().decode(encode(values)) == [["a", None], [1, None], ""]


def test_any_other_object_is_refused_by_its_type():
    with pytest.raises(TypeError, match="type complex cannot be stored"):
        encode({"x": 1j})
