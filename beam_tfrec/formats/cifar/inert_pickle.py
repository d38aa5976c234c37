"""Reading a pickle of plain values and NumPy arrays without running any of it.

Even NumPy's own constructors can be made to read arbitrary memory, so stand-ins take their place.
"""

import io
import pickle
from typing import Any


class _Dtype:
    def __init__(self, code: str | bytes, *_: object) -> None:
        self.code = code.decode() if isinstance(code, bytes) else code

    def __setstate__(self, _: object) -> None:
        pass


class Array:
    """An array's shape, and its values: bytes, or a list where they are Python objects."""

    def __init__(self, *_: object) -> None:
        self.shape: tuple[int, ...] = ()
        self.code = ""
        self.values: Any = b""

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        shape, dtype, column_major, self.values = state[-4:]
        self.shape, self.code = tuple(shape), dtype.code
        if column_major and sum(side > 1 for side in self.shape) > 1:
            raise ValueError("an array is stored column by column")


def _from_buffer(values: bytes, dtype: _Dtype, shape: tuple[int, ...], order: str) -> Array:
    array = Array()
    array.__setstate__((shape, dtype, order == "F", bytes(memoryview(values))))
    return array


def _scalar(_: _Dtype, value: bytes) -> int:
    return int.from_bytes(value[:8], "little")


def _latin1(text: str, _: str) -> bytes:
    return text.encode("latin1")


# The C unpickler allocates its memo up to the largest index that a file names.
class _Unpickler(pickle._Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        known: dict[tuple[str, str], Any] = {
            ("numpy", "_reconstruct"): Array,
            ("numpy", "ndarray"): Array,
            ("numpy", "dtype"): _Dtype,
            ("numpy", "_frombuffer"): _from_buffer,
            ("numpy", "scalar"): _scalar,
            ("_codecs", "encode"): _latin1,
        }
        target = known.get((module.partition(".")[0], name))
        if target is None:
            raise ValueError(f"it asks to run {module}.{name}")
        # A fresh wrapper, since a pickle may set attributes on whatever it is handed.
        return lambda *arguments: target(*arguments)  # noqa: PLW0108


def load(data: bytes) -> Any:
    """The pickled value; a ValueError if it is anything but plain values and arrays."""
    try:
        return _Unpickler(io.BytesIO(data), encoding="bytes").load()
    except Exception as error:  # a damaged pickle can raise anything
        raise ValueError(str(error) or "it is cut short") from None
