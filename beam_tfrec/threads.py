"""Overlapping calls that wait for the network or release the interpreter lock."""

import contextlib
import functools
import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import AbstractContextManager
from types import SimpleNamespace
from typing import Any, TypeVar

_In = TypeVar("_In")
_Out = TypeVar("_Out")
_BYTES_AHEAD = 24 << 20  # fetched; each is copied several times on its way into a record
_MEMORY_AHEAD = 64 << 20
_SMALL = 4 << 20
_call = threading.local()  # on a thread of `map_ahead`: its budget, and its call's number


def per_process(make: Callable[..., _Out]) -> Callable[..., _Out]:
    """Like `functools.cache`, but threads never make a value twice, and a fork makes its own."""
    by_process: dict[int, tuple[threading.Lock, Callable[..., _Out]]] = {}

    def get(*key: Any) -> _Out:
        if (process := os.getpid()) not in by_process:
            by_process.setdefault(process, (threading.Lock(), functools.cache(make)))
        lock, cached = by_process[process]
        with lock:
            return cached(*key)

    return get


def overlapping(
    setting: Callable[[], AbstractContextManager[object]],
) -> Callable[[], AbstractContextManager[None]]:
    """A setting of the whole process, which the first thread to enter makes and the last undoes."""
    states = per_process(
        lambda: SimpleNamespace(lock=threading.Lock(), users=0, undo=contextlib.ExitStack())
    )

    @contextlib.contextmanager
    def enter() -> Iterator[None]:
        state = states()
        with state.lock:
            if not state.users:
                state.undo.enter_context(setting())
            state.users += 1
        try:
            yield
        finally:
            with state.lock:
                state.users -= 1
                if not state.users:
                    state.undo.close()

    return enter


class _Budget:
    """For the calls of one `map_ahead`: the memory that each holds until its result is taken."""

    def __init__(self, cores: int) -> None:
        # The C library keeps for each thread the memory that it has freed, so few use much.
        self.computing = ThreadPoolExecutor(cores)
        self._waits_from = cores  # the oldest calls never wait
        self._held: dict[int, int] = {}
        self._changed = threading.Condition()

    def hold(self, number: int, size: int) -> None:
        def may_go() -> bool:
            return number < self._waits_from or sum(self._held.values()) + size <= _MEMORY_AHEAD

        with self._changed:
            self._changed.wait_for(may_go)
            self._held[number] = max(size, self._held.get(number, 0))

    def release(self, number: int) -> None:
        with self._changed:
            self._held.pop(number, None)
            self._waits_from += 1
            self._changed.notify_all()


def compute(size: int, function: Callable[..., _Out], *arguments: Any) -> _Out:
    """Call a function that needs so many bytes. Under `map_ahead`, wait for a core and for room."""
    if not hasattr(_call, "budget") or size < _SMALL:
        return function(*arguments)
    _call.budget.hold(_call.number, size)
    result: _Out = _call.budget.computing.submit(function, *arguments).result()
    return result


def map_ahead(
    function: Callable[[_In], _Out],
    items: Iterable[_In],
    threads: int,
    *,
    weight: Callable[[_In], int] = lambda _: 0,
    cores: int = 1,
) -> Iterator[_Out]:
    """Like `map`, on threads. Unlike `Executor.map`, it runs only a little ahead of its reader.

    `weight` gives the bytes that a call fetches. As many calls as `cores` may `compute` at once.
    """
    if threads <= 1:
        yield from map(function, items)
        return
    pool, budget = ThreadPoolExecutor(threads), _Budget(cores)
    pending: deque[tuple[int, int, Future[_Out]]] = deque()
    fetching = 0

    def call(number: int, item: _In) -> _Out:
        _call.budget, _call.number = budget, number
        return function(item)

    def take() -> _Out:
        nonlocal fetching
        number, size, future = pending[0]
        result = future.result()
        pending.popleft()
        budget.release(number)
        fetching -= size
        return result

    try:
        for number, item in enumerate(items):
            pending.append((number, size := weight(item), pool.submit(call, number, item)))
            fetching += size
            while len(pending) >= 2 * threads or (len(pending) > cores and fetching > _BYTES_AHEAD):
                yield take()
        while pending:
            yield take()
    finally:
        budget.computing.shutdown(wait=False, cancel_futures=True)  # so the calls that wait fail
        for number, *_ in pending:
            budget.release(number)
        pool.shutdown(cancel_futures=True)
