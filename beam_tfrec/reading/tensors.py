"""Reading what `tf.io.serialize_tensor` would write, without TensorFlow."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from beam_tfrec.codecs.example import message_class

# The fields of TensorProto that a table's tensors use.
_SCHEMA = """
name: "beam_tfrec/tensor.proto" package: "tensorflow" syntax: "proto3"
message_type { name: "Dim" field { name: "size" number: 1 type: TYPE_INT64 } }
message_type { name: "Shape"
  field { name: "dim" number: 2 label: LABEL_REPEATED type_name: "Dim" } }
message_type { name: "TensorProto"
  field { name: "tensor_shape" number: 2 type_name: "Shape" }
  field { name: "tensor_content" number: 4 type: TYPE_BYTES }
  field { name: "string_val" number: 8 label: LABEL_REPEATED type: TYPE_BYTES } }
"""
_TensorProto = message_class(_SCHEMA, "TensorProto")


def as_array(serialized: bytes, dtype: str) -> NDArray[Any]:
    tensor = _TensorProto.FromString(serialized)
    if dtype == "string":
        flat = np.array(tensor.string_val[:], object)
    else:  # a copy, so that it can be written to
        flat = np.frombuffer(tensor.tensor_content, np.dtype(dtype).newbyteorder("<")).copy()
    return flat.reshape([dim.size for dim in tensor.tensor_shape.dim])
