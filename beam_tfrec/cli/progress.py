"""A progress bar on a terminal, and a plain line now and then elsewhere."""

import contextlib
import os
import shutil
import threading
import time
from collections.abc import Iterator

from tqdm import tqdm

from beam_tfrec.transforms.workers import PHASES, Machine

_STDERR = 2
_BAR_SECONDS, _LINE_SECONDS = 0.1, 5.0
_CLEAR = "\r\x1b[K"


def describe(phase: int, done: int, total: int, seconds: float, bar: int) -> str:
    """Only tqdm's drawing is used. Its bars have a lock and a thread that forks would inherit."""
    if not total:
        return f"{PHASES[phase]}..."
    template = (
        "{desc}" + (f" {{bar:{bar}}}" if bar > 0 else "") + " {percentage:.0f}%  {n:,}/{total:,}"
    )
    if done and seconds:
        template += "  {rate:,.0f}/s  {remaining} left"
    return tqdm.format_meter(
        min(done, total), total, seconds, prefix=PHASES[phase], ascii="─━", bar_format=template
    )


def _show(text: str) -> None:
    # Not sys.stderr: a worker forked while this thread held its lock could never take that lock.
    with contextlib.suppress(OSError):
        os.write(_STDERR, text.encode())


def _follow(machine: Machine, finished: threading.Event, terminal: bool) -> None:
    current, started, printed = 0, time.monotonic(), time.monotonic()
    while not finished.wait(_BAR_SECONDS):
        (phase, done, total), now = machine.progress(), time.monotonic()
        if phase != current:
            current, started = phase, now - _BAR_SECONDS / 2
        if terminal:
            width = shutil.get_terminal_size().columns - 1
            _show(_CLEAR + describe(phase, done, total, now - started, min(30, width - 66))[:width])
        elif now - printed >= _LINE_SECONDS:
            printed = now
            _show(describe(phase, done, total, now - started, 0) + "\n")
    if terminal:
        _show(_CLEAR)


@contextlib.contextmanager
def show_progress(machine: Machine) -> Iterator[None]:
    finished = threading.Event()
    terminal = os.isatty(_STDERR) and os.environ.get("TERM") != "dumb"
    thread = threading.Thread(target=_follow, args=(machine, finished, terminal), daemon=True)
    thread.start()
    try:
        yield
    finally:
        finished.set()
        thread.join()
