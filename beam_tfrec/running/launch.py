"""One conversion from start to end, for the command line and for Python alike."""

import contextlib
import dataclasses
import json
import logging
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from apache_beam.options.pipeline_options import PipelineOptions

from beam_tfrec import folder, storage
from beam_tfrec.engine import commit
from beam_tfrec.engine.plan import Plan
from beam_tfrec.engine.publish import write_last_run
from beam_tfrec.engine.summary import summarise
from beam_tfrec.errors import DatasetError, OutputError, StorageError, UsageError
from beam_tfrec.folder import Manifest
from beam_tfrec.options import Options, declared, parse_options
from beam_tfrec.report.tally import Tally
from beam_tfrec.running import runners
from beam_tfrec.transforms.convert import Convert

_LOG = logging.getLogger("beam_tfrec")


class Outcome(NamedTuple):
    manifest: Manifest | None  # None if the job was only launched
    up_to_date: bool = False
    notes: tuple[str, ...] = ()


def with_folders(options: Options) -> tuple[Options, str | None]:
    """The options with an input and an output, and a word on any that was made up."""
    has_input = options.input or options.annotations or options.images
    if has_input and options.output:
        return options, None
    if not has_input and (options.output or options.format != "voc"):
        raise UsageError("--input is required: the dataset's folder or file.")
    if has_input and not options.check_only:
        raise UsageError("--output is required: the folder for the dataset.")
    scratch = Path(tempfile.mkdtemp(prefix="beam-tfrec-")).as_posix()
    if has_input:
        return dataclasses.replace(options, output=scratch), None
    from beam_tfrec.running.sample import draw_sample

    draw_sample(f"{scratch}/input")
    sample = dataclasses.replace(options, input=f"{scratch}/input", output=f"{scratch}/output")
    return sample, f"No --input was given: converting the built-in sample, drawn in {sample.input}."


def last_summary(output: str) -> Manifest | None:
    """The account of the last run that published nothing."""
    summary: Manifest | None = json.loads(
        storage.read_if_present(f"{output}/{folder.LAST_SUMMARY}") or "null"
    )
    return summary


def _report_failure(failure: str, options: Options) -> None:
    """A run that fails before it can plan still leaves a report, and not that of an earlier run."""
    with contextlib.suppress(StorageError):
        if (last_summary(options.folder) or {}).get("failure") != failure:
            summary = summarise(Plan(), Tally(), options) | {"failure": failure}
            write_last_run(summary, Tally(), [], options.folder)


def _renumbered(before: Manifest | None, after: Manifest) -> Iterator[str]:
    old = {entry["name"]: entry["id"] for entry in before["classes"]} if before else {}
    moved = [x for x in after["classes"] if old.get(x["name"], x["id"]) != x["id"]]
    if moved:
        changes = ", ".join(f"{x['name']!r} from {old[x['name']]} to {x['id']}" for x in moved[:10])
        yield (
            f"The ids of {len(moved)} of the classes changed: {changes}. A model trained on the "
            "earlier dataset needs the earlier ids; --classes fixes them."
        )


def launch(options: Options, flags: PipelineOptions, watch: runners.Watcher) -> Outcome:
    output, journal_path = options.folder, f"{options.folder}/{folder.JOURNAL}"
    before, journal = folder.read_manifest(output), storage.read_if_present(journal_path)
    try:
        if not runners.run(options, flags, watch, Convert):
            return Outcome(None)
    except (DatasetError, StorageError) as error:
        if isinstance(error, StorageError) and folder.read_manifest(output) not in (before, None):
            raise OutputError(commit.OVERTAKEN.format(output)) from None
        _report_failure(str(error), options)
        raise
    manifest = last_summary(output) if options.check_only else folder.read_manifest(output)
    if manifest is None:
        raise OutputError(f"{output} has no manifest: another run is replacing the dataset.")
    if options.check_only:
        return Outcome(manifest)
    untouched = storage.read_if_present(journal_path) == journal
    return Outcome(manifest, untouched, tuple(_renumbered(before, manifest)))


def convert(format: str = "voc", **options: object) -> Manifest:
    """Convert a dataset, as `beam-tfrec convert FORMAT` does, and return its manifest.

    Keywords are the command's flags, ours and Beam's: `input="VOC2012"`, `runner="FlinkRunner"`.
    A failure raises a `beam_tfrec.Error`. A job that is only launched returns an empty manifest.
    """
    ours = {field.name for field in declared()}
    parsed = parse_options(format, {k: v for k, v in options.items() if k in ours})
    flags = [
        f"--{name}" if value is True else f"--{name}={value}"
        for name, given in options.items()
        if name not in ours and given is not None and given is not False
        for value in (given if isinstance(given, list) else [given])
    ]
    beam_options = runners.beam_options(flags, format)
    parsed, note = with_folders(parsed)
    outcome = launch(parsed, beam_options, contextlib.nullcontext)
    for text in filter(None, (note, *outcome.notes)):
        _LOG.warning(text)
    return outcome.manifest or {}
