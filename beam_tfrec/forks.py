"""Work on every core, in processes that inherit it and so need nothing sent to them.

`multiprocessing`'s pools need /dev/shm, end their workers by a signal that the host program may
handle, and lose a Ctrl-C that comes while they fork.
"""

import contextlib
import ctypes
import errno
import gc
import os
import pickle
import signal
import sys
import threading
import traceback
from collections.abc import Callable, Iterator, Sequence
from multiprocessing.connection import Pipe, wait
from typing import Any, TypeVar

from beam_tfrec.errors import Error
from beam_tfrec.threads import per_process

_In = TypeVar("_In")
_Out = TypeVar("_Out")
_PR_SET_PDEATHSIG = 1
# glibc's M_TRIM_THRESHOLD and M_MMAP_THRESHOLD. Without them, each large image's memory goes back
# to the system, and the next image waits for fresh pages.
_KEEP_FREED_MEMORY = {-1: 64 << 20, -3: 32 << 20}
_SHORTAGES = {
    errno.ENOMEM: "There is not enough memory",
    errno.EMFILE: "Too many files are open; `ulimit -n` raises the limit",
    errno.EAGAIN: "Too many processes are running; `ulimit -u` raises the limit",
}
# Another thread's fork would inherit a worker's end of its pipe, and so hide that worker's death.
_forking = per_process(threading.Lock)


class _WorkerError(Exception):
    """The traceback in the worker, as the cause of what is raised here."""


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1


def can_fork() -> bool:
    return sys.platform == "linux"


def as_shortage(failure: BaseException) -> Error | None:
    """Our error, if the machine has run out of something that each worker needs."""
    number = errno.ENOMEM if isinstance(failure, MemoryError) else getattr(failure, "errno", None)
    if number not in _SHORTAGES:
        return None
    return Error(f"{_SHORTAGES[number]}. Fewer --direct_num_workers need less.")


@contextlib.contextmanager
def _signals_deferred() -> Iterator[None]:
    """Python discards what a signal's handler raises during a fork's hooks."""
    is_main = threading.current_thread() is threading.main_thread()
    numbers = (signal.SIGINT, signal.SIGTERM) if is_main else ()
    handled = [number for number in numbers if callable(signal.getsignal(number))]
    came: list[int] = []
    handlers = {x: signal.signal(x, lambda number, _: came.append(number)) for x in handled}
    try:
        yield
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
        for late in came:
            signal.raise_signal(late)


def _flush_output() -> None:
    for stream in (sys.stdout, sys.stderr):
        with contextlib.suppress(AttributeError, OSError, ValueError):
            stream.flush()


def _sendable(error: BaseException) -> BaseException:
    try:
        pickle.loads(pickle.dumps(error))
    except Exception:  # a class may do anything when it is pickled
        return RuntimeError(f"{type(error).__name__}: {error}")
    return error


def _serve(task: Callable[[int], Any], pipe: Any, parent: int) -> None:
    signal.set_wakeup_fd(-1)  # or the host's event loop would hear of this process's signals
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent ends its workers
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    libc = ctypes.CDLL(None)
    libc.prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
    if hasattr(libc, "mallopt"):
        for parameter, size in _KEEP_FREED_MEMORY.items():
            libc.mallopt(parameter, size)
    gc.freeze()  # a collection would touch, and so copy, every inherited page
    while os.getppid() == parent:
        index = pipe.recv()
        try:
            reply = pickle.dumps((task(index), None))
        except BaseException as error:
            reply = pickle.dumps((_sendable(error), traceback.format_exc()))
        _flush_output()
        pipe.send_bytes(reply)
        del reply


def _end(worker: int) -> None:
    with contextlib.suppress(ChildProcessError, ProcessLookupError):  # the host may have reaped it
        os.kill(worker, signal.SIGKILL)
        os.waitpid(worker, 0)


def _fork(task: Callable[[int], Any], cleanup: contextlib.ExitStack) -> Any:
    """Start a worker that lasts until `cleanup`, and return the pipe to it."""
    parent = os.getpid()
    _flush_output()  # or the worker would write what is buffered again
    with _forking(), _signals_deferred():
        ours, theirs = Pipe()
        cleanup.enter_context(ours)
        with theirs:
            try:
                if worker := os.fork():
                    cleanup.callback(_end, worker)
                else:
                    _serve(task, theirs, parent)
            finally:
                if os.getpid() != parent:
                    os._exit(1)
    return ours


def _replies(idle: list[Any], count: int) -> Iterator[tuple[Any, str | None]]:
    """Each task's result, or its error and traceback, in order."""
    indexes = iter(range(count))
    busy: dict[Any, int] = {}
    replies: dict[int, tuple[Any, str | None]] = {}
    try:
        for wanted in range(count):
            while wanted not in replies:
                for pipe, index in zip(idle, indexes, strict=False):
                    pipe.send(index)
                    busy[pipe] = index
                idle[:] = wait(list(busy))
                replies |= {busy.pop(pipe): pipe.recv() for pipe in idle}
            yield replies.pop(wanted)
    except (EOFError, OSError):
        raise Error("A worker process was killed, perhaps for lack of memory.") from None


def map_in_forks(function: Callable[[_In], _Out], items: Sequence[_In], workers: int) -> list[_Out]:
    """Like `map`. A failure, or Ctrl-C, ends all the workers at once."""
    results = []
    with contextlib.ExitStack() as cleanup:
        pipes = [_fork(lambda index: function(items[index]), cleanup) for _ in range(workers)]
        for value, failure in _replies(pipes, len(items)):
            if failure:
                raise value from _WorkerError(failure)
            results.append(value)
    return results
