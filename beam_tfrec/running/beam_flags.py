"""Beam's flags, parsed as strictly as ours."""

import argparse
from collections.abc import Sequence
from difflib import get_close_matches
from itertools import pairwise
from typing import NoReturn

from apache_beam.io.filesystems import FileSystems
from apache_beam.options.pipeline_options import PipelineOptions

from beam_tfrec.errors import UsageError
from beam_tfrec.options import declared
from beam_tfrec.running import dataflow


class _BeamFlags(argparse.ArgumentParser):
    add_value_provider_argument = argparse.ArgumentParser.add_argument

    def error(self, message: str) -> NoReturn:
        raise UsageError(f"{message}.")


def resembles_ours(flag: str) -> bool:
    """Whether a flag that we do not know is one of ours misspelt, and so nobody else's."""
    ours = [f"--{field.name}" for field in declared()]
    return bool(get_close_matches(flag.partition("=")[0], ours, 1, 0.8))


def _not_for_job_server(unknown: list[str]) -> list[str]:
    """A job server has flags of its own, and is asked about them later. These cannot be its."""
    return [
        word
        for before, word in pairwise(["", *unknown])
        if resembles_ours(word)
        or not (word.startswith("--") or (before.startswith("--") and "=" not in before))
    ]


def beam_options(flags: Sequence[str], format: str | None) -> PipelineOptions:
    """Beam's options. Beam itself passes over a flag that it does not know."""
    if flags:
        # Beam's --dry_run wants a value, though it reads like a switch.
        flags = [
            "--dry_run=true" if flag == "--dry_run" and following.startswith("--") else flag
            for flag, following in pairwise([*flags, "--"])
        ]
        parser = _BeamFlags(add_help=False, allow_abbrev=False)
        for group in PipelineOptions.__subclasses__():
            if group.__module__.startswith("apache_beam"):
                group._add_argparse_args(parser)
        known, unknown = parser.parse_known_args(flags)
        if not is_local(known.runner) and not dataflow.is_named(known.runner):
            unknown = _not_for_job_server(unknown)
        if unknown:
            flag = unknown[0].partition("=")[0]
            names = [f"--{x}" for x in (*(field.name for field in declared(format)), *vars(known))]
            hint = "".join(f" Did you mean {x}?" for x in get_close_matches(flag, names, 1, 0.75))
            raise UsageError(f"{flag} is not a flag of {format or 'ours'} or of Beam.{hint}")
        if known.dry_run and not dataflow.is_named(known.runner):
            raise UsageError("--dry_run is for Dataflow. To write no shard, use --check_only.")
    options = PipelineOptions(["--direct_num_workers=0", *flags])  # every core, unless told
    FileSystems.set_options(options)  # or the --s3_* flags would wait for a pipeline
    return options


def is_local(runner: str | None) -> bool:
    return (runner or "direct").lower().removesuffix("runner") in ("direct", "fnapi")
