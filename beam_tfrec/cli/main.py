"""The entry points: which command runs, and how failures become exit statuses."""

import argparse
import contextlib
import errno
import os
import sys
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NoReturn

from beam_tfrec.cli.convert import convert
from beam_tfrec.errors import Error, UsageError
from beam_tfrec.forks import as_shortage
from beam_tfrec.version import __version__
from beam_tfrec.wording import printable

_INTERRUPTED = 130
_BROKEN_PIPE = 141
_MOST_SHOWN = 400
_STOPPED = "Stopped. Run again, a conversion goes on from its finished shards."


def _say(message: str) -> None:
    with contextlib.suppress(OSError):
        print(*(printable(line, 2000) for line in message.splitlines()), sep="\n", file=sys.stderr)


def _stop() -> NoReturn:
    _say(_STOPPED)
    with contextlib.suppress(OSError):
        sys.stdout.flush()
    os._exit(_INTERRUPTED)  # without waiting for worker threads


def _stop_if_interrupted(unraisable: Any) -> None:
    """Python would print, and then ignore, a Ctrl-C that lands in a finaliser."""
    if unraisable.exc_type is KeyboardInterrupt:
        _stop()
    sys.__unraisablehook__(unraisable)


class _Output:
    """Standard output, whose failures are told from those of other files."""

    def __init__(self, stream: Any) -> None:
        stream.reconfigure(errors="backslashreplace")
        self._stream = stream

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)

    @contextlib.contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            # Else Python would try what is buffered again as it exits.
            os.dup2(os.open(os.devnull, os.O_WRONLY), self._stream.fileno())
            if error.errno in (errno.EPIPE, errno.EINVAL):  # as in `| head`; EINVAL is Windows'
                sys.exit(_BROKEN_PIPE)
            raise Error(f"Cannot write to standard output: {error.strerror}.") from None

    def write(self, text: str) -> int:
        with self._explained():
            return int(self._stream.write(text))

    def flush(self) -> None:
        with self._explained():
            self._stream.flush()


def _exit_status(command: Callable[[], int]) -> int:
    try:
        try:
            return command()
        finally:
            sys.stdout.flush()
    except Error as error:
        _say(f"Error: {error}")
        return 2 if isinstance(error, UsageError) else 1
    except (MemoryError, OSError) as error:
        if not (shortage := as_shortage(error)):
            raise
        _say(f"Error: {shortage}")
        return 1


def _run(command: Callable[[], int]) -> NoReturn:
    sys.stdout = _Output(sys.stdout or open(os.devnull, "w"))  # noqa: SIM115
    sys.unraisablehook = _stop_if_interrupted
    try:
        sys.exit(_exit_status(command))
    except KeyboardInterrupt:
        _stop()


def _count(low: int) -> Callable[[str], int]:
    def count(text: str) -> int:
        if not low <= int(text) <= _MOST_SHOWN:
            raise argparse.ArgumentTypeError(f"expected a number from {low} to {_MOST_SHOWN}")
        return int(text)

    return count


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        "beam-tfrec", description="Datasets to TFRecords, and back.", allow_abbrev=False
    )
    parser.add_argument("--version", action="version", version=__version__)
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    commands.add_parser("convert", help="write a dataset as validated, shuffled shards")

    def reader(name: str, help: str) -> Callable[..., object]:
        command = commands.add_parser(name, help=help, description=help, allow_abbrev=False)
        where = "an output folder; or anybody's TFRecord files, their folder, or a pattern"
        command.add_argument("paths", nargs="+", metavar="PATH", help=where)
        return command.add_argument

    flag = reader("inspect", "print splits, features, classes and a few records")
    flag("--split", help="the split whose records are printed; default: the first")
    flag("--records", type=_count(0), default=2, metavar="N", help="how many; default: 2")
    flag("--json", action="store_true", help="print JSON")

    reader("verify", "check every checksum, count, image and box; exit 1 on any problem")

    flag = reader("show", "draw samples with their boxes, masks and classes on a PNG sheet")
    flag("--split", help="only samples of this split")
    flag("--class", dest="class_name", metavar="NAME", help="only samples with this class")
    flag("--filename", metavar="NAME", help="only this file, or those that match a pattern")
    flag("--finding", metavar="CODE", help="only samples with this finding, pairs side by side")
    flag("--count", type=_count(1), default=16, metavar="N", help="at most so many; default: 16")
    flag("--output", metavar="FILE", help="the PNG to write; default: a new temporary file")

    help = "write images and annotations out again: COCO for detection, else plain folders"
    flag = commands.add_parser(
        "export", help=help, description=help, allow_abbrev=False
    ).add_argument
    flag("path", metavar="PATH", help="an output folder")
    flag("--output", required=True, metavar="FOLDER", help="a folder that is new or empty")
    return parser


def _dispatch(arguments: Sequence[str]) -> int:
    if arguments and arguments[0] == "convert":
        if len(arguments) > 1 and not arguments[1].startswith("-"):
            return convert(arguments[1], arguments[2:], f"beam-tfrec convert {arguments[1]}")
        return convert(None, arguments[1:], "beam-tfrec convert [FORMAT]")
    # --json cannot take an optional value, or it would take the path that follows it.
    plain = {"--json=true": ["--json"], "--json=false": []}
    flags = _parser().parse_args([x for given in arguments for x in plain.get(given, [given])])
    from beam_tfrec.cli import export, looking  # here, so that a conversion does not wait for them

    commands = {"inspect": looking.inspect, "verify": looking.verify, "show": looking.show}
    return (commands | {"export": export.export})[flags.command](flags)


def main() -> NoReturn:
    """`beam-tfrec`."""
    _run(lambda: _dispatch(sys.argv[1:]))


def pipeline(format: str | None) -> NoReturn:
    """`python -m pipelines.FORMAT`."""
    _run(lambda: convert(format, sys.argv[1:], f"python -m pipelines.{format}"))
