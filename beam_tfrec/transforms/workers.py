"""Where the workers run. The graph is the same everywhere; only these details differ."""

import contextlib
import mmap
import os
import struct
import tempfile
import threading
import uuid
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import partial
from itertools import accumulate
from typing import IO, Any, Self, TypeVar
from weakref import WeakValueDictionary

import msgspec
import numpy as np

from beam_tfrec.forks import as_shortage, can_fork
from beam_tfrec.storage.streams import no_temporary_file
from beam_tfrec.threads import per_process

_Key = TypeVar("_Key")
PHASES = ("Listing files", "Reading annotations", "Converting", "Publishing")
LISTING, READING, CONVERTING, PUBLISHING = range(len(PHASES))
_DONE, _PARTS_LEFT = 1, 3  # of a machine's counts: phase, done, total and parts left
_REFERENCE = struct.Struct("<BQQ")  # a spool's number, and a start and size in it
_SPOOLS = 16  # a file takes one write at a time, and many workers would queue for it
_MACHINES: WeakValueDictionary[str, "Machine"] = WeakValueDictionary()
_ARRAY, _SCALAR = range(2)  # MessagePack extension codes
_ARRAY_FIELDS = msgspec.msgpack.Decoder(tuple[str, list[int], bytearray])


def _encode_numpy(value: Any) -> Any:
    if not isinstance(value, np.ndarray | np.generic):
        raise TypeError(f"A value of type {type(value).__name__} cannot be stored.")
    if isinstance(value, str | bytes) or value.dtype.kind in "OTV" or np.ma.is_masked(value):
        return value.tolist()  # its bytes alone do not say what it holds
    fields = value.dtype.str, value.shape, np.asarray(value).tobytes()
    return msgspec.msgpack.Ext(_SCALAR if isinstance(value, np.generic) else _ARRAY, encode(fields))


def _decode_numpy(code: int, data: memoryview) -> Any:
    dtype, shape, buffer = _ARRAY_FIELDS.decode(data)
    array = np.frombuffer(buffer, dtype).reshape(shape)
    return array[()] if code == _SCALAR else array


def encode(value: Any) -> bytes:
    """MessagePack, with NumPy's arrays and scalars."""
    return msgspec.msgpack.encode(value, enc_hook=_encode_numpy)


def decoder(type: Any = Any) -> msgspec.msgpack.Decoder[Any]:
    """Reads what `encode` wrote. NumPy's values come back wherever `type` says Any."""
    return msgspec.msgpack.Decoder(type, ext_hook=_decode_numpy)


class Workers:
    """Workers anywhere: data goes through the runner's shuffle, and progress to its counters."""

    listers = 1024  # among whom a large listing is divided
    buckets = 1024  # into which file names are divided, to be paired
    shares = 128  # into which findings are divided, to be sorted

    def pack(self, values: Sequence[Any]) -> bytes:
        """One Beam element for many values: Beam's cost is by the element."""
        [parcel] = self._parcels([encode(values)])
        return parcel

    def pack_each(self, by_key: Mapping[_Key, Sequence[Any]]) -> Iterator[tuple[_Key, bytes]]:
        return zip(by_key, self._parcels(list(map(encode, by_key.values()))), strict=True)

    def _parcels(self, encoded: list[bytes]) -> Iterable[bytes]:
        return encoded

    def unpack(self, parcel: bytes, decoder: msgspec.msgpack.Decoder[Any]) -> list[Any]:
        values: list[Any] = decoder.decode(parcel)
        return values

    def begin(self, phase: int, total: int = 0, parts: int = 0) -> None:
        pass

    def advance(self, done: int) -> None:
        pass

    def finish_part(self) -> None:
        pass

    def spare_cores(self) -> int:
        """That a part may take besides its own. A cluster's runner keeps its cores busy itself."""
        return 0


class Machine(Workers):
    """Threads and forks of this process.

    A local runner keeps every element in memory. So parcels wait in
    unnamed temporary files, and the runner gets only their offsets.
    """

    def __init__(self, cores: int) -> None:
        self.cores = self.listers = cores
        self.buckets = self.shares = min(8 * cores, Workers.shares)
        self._token = uuid.uuid4().hex
        try:
            files = range(1 + min(cores, _SPOOLS))
            self._counts_lock, *self._spools = [tempfile.TemporaryFile(buffering=0) for _ in files]  # noqa: SIM115
        except OSError as error:
            raise as_shortage(error) or no_temporary_file(error) from None
        self._thread_lock = per_process(threading.Lock)
        # Forks share an anonymous map. `multiprocessing`'s values and locks would need /dev/shm.
        self._counts = np.frombuffer(mmap.mmap(-1, 4 * 8), np.int64)
        _MACHINES[self._token] = self

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for file in (*self._spools, self._counts_lock):
            file.close()

    def __reduce__(self) -> tuple[Any, ...]:
        return _machine, (self._token,)

    @contextlib.contextmanager
    def _locked(self, file: IO[bytes]) -> Iterator[None]:
        """Against threads and forks. A worker that is killed lets go of a lock on a file."""
        with self._thread_lock(), contextlib.ExitStack() as undo:
            if can_fork():
                import fcntl

                fcntl.lockf(file, fcntl.LOCK_EX)
                undo.callback(fcntl.lockf, file, fcntl.LOCK_UN)
            yield

    def _parcels(self, encoded: list[bytes]) -> Iterable[bytes]:
        rest, sizes = memoryview(b"".join(encoded)), list(map(len, encoded))
        spool = self._spools[number := os.getpid() % len(self._spools)]
        try:
            with self._locked(spool):
                start = spool.seek(0, 2)
                while rest:
                    rest = rest[spool.write(rest) :]
        except OSError as error:
            raise no_temporary_file(error) from None
        return map(partial(_REFERENCE.pack, number), accumulate(sizes, initial=start), sizes)

    def unpack(self, parcel: bytes, decoder: msgspec.msgpack.Decoder[Any]) -> list[Any]:
        number, start, size = _REFERENCE.unpack(parcel)
        spool = self._spools[number]
        if hasattr(os, "pread"):  # needs no lock, for which many workers would queue
            return super().unpack(os.pread(spool.fileno(), size, start), decoder)
        with self._locked(spool):
            spool.seek(start)
            data = spool.read(size)
        return super().unpack(data, decoder)

    def begin(self, phase: int, total: int = 0, parts: int = 0) -> None:
        self._counts[:] = phase, 0, total, parts

    def advance(self, done: int) -> None:
        with self._locked(self._counts_lock):
            self._counts[_DONE] += done

    def finish_part(self) -> None:
        with self._locked(self._counts_lock):
            self._counts[_PARTS_LEFT] -= 1

    def spare_cores(self) -> int:
        parts = max(1, int(self._counts[_PARTS_LEFT]))
        return -(-self.cores // parts) - 1

    def progress(self) -> tuple[int, int, int]:
        """The phase, and how many of how many things are done in it."""
        phase, done, total, _ = self._counts.tolist()
        return phase, done, total


def _machine(token: str) -> Machine:
    return _MACHINES[token]
