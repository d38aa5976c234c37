"""A progress bar on a terminal, and a plain line now and then elsewhere."""

import contextlib
import os
import shutil
import threading
import time
from collections.abc import Iterator

from beam_tfrec.transforms.workers import PHASES, Machine

_STDERR = 2
_BAR_SECONDS, _LINE_SECONDS = 0.1, 5.0
_CLEAR = "\r\x1b[K"


def describe(phase: int, done: int, total: int, seconds: float, bar: int) -> str:
    if not total:
        return f"{PHASES[phase]}..."
    share = min(done / total, 1)
    filled = round(bar * share)
    drawn = f" {'━' * filled}{'─' * (bar - filled)}" if bar > 0 else ""
    line = f"{PHASES[phase]}{drawn} {share:.0%}  {done:,}/{total:,}"
    if not done or not seconds:
        return line
    left = round(seconds / done * max(0, total - done))
    return f"{line}  {done / seconds:,.0f}/s  {left // 60}:{left % 60:02d} left"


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
