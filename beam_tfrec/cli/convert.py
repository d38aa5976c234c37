"""`beam-tfrec convert FORMAT` and `python -m pipelines.FORMAT`."""

import argparse
import contextlib
import sys
import time
from collections.abc import Sequence

from beam_tfrec.cli import startup, summary
from beam_tfrec.errors import DatasetError, StorageError
from beam_tfrec.options import FORMATS, REPEATABLE, Options, declared, parse_options
from beam_tfrec.parsers import boolean


def _parser(format: str | None, program: str) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        program,
        usage="%(prog)s --input PATH --output FOLDER [flags]",
        description="Convert a dataset to validated, shuffled TFRecord shards."
        + ("" if format else f" FORMAT is recognised, or is one of {', '.join(FORMATS)}."),
        epilog="Beam's flags, such as --runner and --direct_num_workers, pass through.",
        allow_abbrev=False,
        formatter_class=lambda prog: argparse.HelpFormatter(prog, max_help_position=34, width=110),
    )
    for field in declared(format):
        help = field.metadata["help"].replace("%", "%%")
        if field.metadata["parse"] is boolean:
            parser.add_argument(
                f"--{field.name}", nargs="?", const="true", metavar="BOOL", help=help
            )
        else:
            help += "" if field.default in (None, ()) else f" Default: {field.default}."
            action = "append" if field.name in REPEATABLE else "store"
            parser.add_argument(
                f"--{field.name}", action=action, metavar=field.metadata["value"], help=help
            )
    return parser


def parse_flags(
    format: str | None, arguments: Sequence[str], program: str = ""
) -> tuple[Options, list[str]]:
    """Our options, and the flags that are left for Beam."""
    ours, others = _parser(format, program).parse_known_args(arguments)
    return parse_options(format, vars(ours)), others


def convert(format: str | None, arguments: Sequence[str], program: str) -> int:
    started = time.monotonic()
    options, beam_flags = parse_flags(format, arguments, program)
    local = startup.is_local(options, beam_flags)
    startup.import_beam(local)
    from beam_tfrec.cli.progress import show_progress
    from beam_tfrec.manifest import read_last_run
    from beam_tfrec.running import launch
    from beam_tfrec.running.beam_flags import beam_options

    flags = beam_options(beam_flags, format)
    options, note = launch.with_folders(options)
    output = options.folder
    if note:
        print(note, flush=True)
    try:
        with startup.WithoutPandas() if local else contextlib.nullcontext():
            manifest, up_to_date, notes = launch.launch(options, flags, show_progress)
    except DatasetError as error:
        with contextlib.suppress(StorageError):
            failed = read_last_run(output)
            if failed and failed.failure == str(error) and failed.findings:
                lines = (
                    *summary.account(failed),
                    *summary.where_to_look(output, failed, published=False),
                )
                print("Nothing was published.", *lines, "", sep="\n", file=sys.stderr)
        raise
    if manifest is None:
        print(f"No job was waited for. The dataset is in {output} once its manifest.json is.")
        return 0

    seconds = time.monotonic() - started
    if options.check_only:
        print(f"Checked in {seconds:.1f} s. Without --check_only, this would be published:")
    else:
        print(f"{output} is up to date." if up_to_date else f"Wrote {output} in {seconds:.1f} s.")
    print(*summary.account(manifest), sep="\n")
    for text in notes:
        print("\n" + summary.wrapped(f"Warning: {text}"))
    print(*summary.where_to_look(output, manifest, published=not options.check_only), sep="\n")
    return 0
