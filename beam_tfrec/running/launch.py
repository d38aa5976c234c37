"""One conversion from start to end, for the command line and for Python alike."""

import contextlib
import copy
import dataclasses
import logging
import tempfile
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
from apache_beam.options.pipeline_options import PipelineOptions

from beam_tfrec import folder, storage
from beam_tfrec.engine import commit
from beam_tfrec.engine.plan import Plan, settings_of
from beam_tfrec.engine.publish import write_last_run
from beam_tfrec.errors import DatasetError, Error, OutputError, StorageError, UsageError
from beam_tfrec.formats.source import spills_for
from beam_tfrec.manifest import Manifest, as_json, read_last_run, sound_manifest
from beam_tfrec.options import Options, declared, parse_options
from beam_tfrec.report.tally import Tally
from beam_tfrec.running import runners
from beam_tfrec.running.beam_flags import beam_options
from beam_tfrec.transforms.convert import Convert, Graph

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
    if not has_input and (options.output or options.format not in (None, "voc")):
        raise UsageError("--input is required: the dataset's folder or file.")
    if has_input and not options.check_only:
        raise UsageError("--output is required: the folder for the dataset.")
    scratch = Path(tempfile.mkdtemp(prefix="beam-tfrec-")).as_posix()
    if has_input:
        return dataclasses.replace(options, output=scratch), None
    from beam_tfrec.running.sample import draw_sample

    draw_sample(f"{scratch}/input")
    sample = dataclasses.replace(options, input=(f"{scratch}/input",), output=f"{scratch}/output")
    return (
        sample,
        f"No --input was given: converting the built-in sample, drawn in {scratch}/input.",
    )


def _report_failure(failure: str, options: Options) -> None:
    """A run that fails before it can plan still leaves a report, and not that of an earlier run."""
    with contextlib.suppress(StorageError):
        if not (last := read_last_run(options.folder)) or last.failure != failure:
            plan = Plan(settings_of([options.format] if options.format else [], options))
            write_last_run(plan, Tally(), [], failure, options.folder)


def _renumbered(before: Manifest | None, after: Manifest) -> Iterator[str]:
    old = {entry.name: entry.id for entry in before.classes} if before else {}
    moved = [x for x in after.classes if old.get(x.name, x.id) != x.id]
    if moved:
        changes = ", ".join(f"{x.name!r} from {old[x.name]} to {x.id}" for x in moved[:10])
        yield (
            f"The ids of {len(moved)} of the classes changed: {changes}. A model trained on the "
            "earlier dataset needs the earlier ids; --classes fixes them."
        )


def _journal(options: Options) -> bytes | None:
    return storage.read_if_present(f"{options.folder}/{folder.JOURNAL}")


def _run(options: Options, flags: PipelineOptions, watch: runners.Watcher, graph: Graph) -> bool:
    """Like `runners.run`, but a twin that publishes this very dataset first is no failure."""
    journal = _journal(options)
    try:
        return runners.run(options, copy.deepcopy(flags), watch, graph)
    except (OutputError, StorageError):
        if _journal(options) == journal or not commit.is_finished(options.folder):
            raise
    try:
        return runners.run(dataclasses.replace(options, overwrite=False), flags, watch, graph)
    except (OutputError, StorageError):
        raise OutputError(commit.OVERTAKEN.format(options.folder)) from None


def launch(
    options: Options, flags: PipelineOptions, watch: runners.Watcher, graph: Graph = Convert
) -> Outcome:
    output = options.folder
    before, journal = sound_manifest(output), _journal(options)
    try:
        if not _run(options, flags, watch, graph):
            return Outcome(None)
    except Error as error:
        with contextlib.suppress(Error):
            spills_for(options).clear()
        if isinstance(error, DatasetError | StorageError):
            _report_failure(str(error), options)
        raise
    manifest = read_last_run(output) if options.check_only else sound_manifest(output)
    if manifest is None:
        raise OutputError(f"{output} has no manifest: another run is replacing the dataset.")
    if options.check_only:
        return Outcome(manifest)
    return Outcome(manifest, _journal(options) == journal, tuple(_renumbered(before, manifest)))


def parse_keywords(
    format: str | None, keywords: Mapping[str, object]
) -> tuple[Options, PipelineOptions]:
    """Our options, and Beam's."""
    ours = {"steps", *(field.name for field in declared())}
    parsed = parse_options(format, {k: v for k, v in keywords.items() if k in ours})
    flags = [
        f"--{name}" if value is True else f"--{name}={value}"
        for name, given in keywords.items()
        if name not in ours and given is not None and given is not False
        for value in (given if isinstance(given, list) else [given])
    ]
    return parsed, beam_options(flags, format)


def run_quietly(options: Options, flags: PipelineOptions, graph: Graph) -> dict[str, Any]:
    """For Python's callers: the manifest as manifest.json has it, or nothing if the job goes on."""
    outcome = launch(options, flags, contextlib.nullcontext, graph)
    for text in outcome.notes:
        _LOG.warning(text)
    return dict(msgspec.json.decode(as_json(outcome.manifest or {})))


def convert(format: str | None = None, **options: object) -> dict[str, Any]:
    """Convert a dataset, as `beam-tfrec convert` does, and return its manifest.

    Keywords are the command's flags, ours and Beam's: `input="VOC2012"`, `runner="FlinkRunner"`.
    `steps` are functions that each take a `Sample` and return one, or None to skip it.
    A failure raises a `beam_tfrec.Error`. A job that is only launched returns an empty manifest.
    """
    parsed, flags = parse_keywords(format, options)
    parsed, note = with_folders(parsed)
    if note:
        _LOG.warning(note)
    return run_quietly(parsed, flags, Convert)
