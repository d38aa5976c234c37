"""Running the graph where Beam's flags say."""

import functools
import logging
import re
import threading
from collections.abc import Callable
from contextlib import AbstractContextManager

import apache_beam as beam
from apache_beam.options.pipeline_options import (
    DirectOptions,
    PipelineOptions,
    StandardOptions,
    TypeOptions,
)

from beam_tfrec import beam_version, errors
from beam_tfrec.errors import Error
from beam_tfrec.forks import as_shortage, can_fork, usable_cores
from beam_tfrec.options import Options
from beam_tfrec.running import remote
from beam_tfrec.running.beam_flags import is_local
from beam_tfrec.running.quiet import quiet_beam
from beam_tfrec.threads import per_process
from beam_tfrec.transforms.convert import Graph
from beam_tfrec.transforms.workers import Machine

_LOG = logging.getLogger("beam_tfrec")
# Shows a run's progress while it lasts.
Watcher = Callable[[Machine], AbstractContextManager[object]]
# A fork would wait for ever on any of Beam's locks that another thread's run was holding.
_one_run_at_a_time = per_process(threading.RLock)
_STEP_NOTE = re.compile(r" \[while running '.*", re.DOTALL)
# The last line of a traceback. Those of the exceptions that led to it have no note of the step.
_QUOTED = re.compile(
    r"beam_tfrec\.[\w.]+\.(\w*Error): ((?:(?!\nTraceback \().)*?) \[while running '", re.DOTALL
)


def _local_pipeline(flags: PipelineOptions, machine: Machine) -> beam.Pipeline:
    """Beam's DirectRunner would try to download Prism. Ours stands in, or Beam's in threads."""
    direct, named = flags.view_as(DirectOptions), flags.view_as(StandardOptions).runner or ""
    in_threads = "fnapi" in named.lower() or direct.direct_running_mode == "multi_threading"
    direct.direct_running_mode, direct.direct_num_workers = "in_memory", machine.cores  # no port
    if in_threads or not can_fork():
        return beam.Pipeline("FnApiRunner", flags)
    if not beam_version.is_tested():
        _LOG.warning(
            "This release has not been tested with Beam %s, so the workers are threads, which is "
            'slower. For processes: pip install "apache-beam==%s.*"',
            beam_version.installed(),
            beam_version.TESTED[-1],
        )
        return beam.Pipeline("FnApiRunner", flags)
    from beam_tfrec.running.local import LocalRunner

    flags.view_as(TypeOptions).pipeline_type_check = False  # only coders need the types
    return beam.Pipeline(LocalRunner(machine), flags)


def _run_here(options: Options, flags: PipelineOptions, watch: Watcher, graph: Graph) -> None:
    workers = max(0, flags.view_as(DirectOptions).direct_num_workers) or usable_cores()
    with _one_run_at_a_time(), Machine(workers) as machine, watch(machine):
        pipeline = _local_pipeline(flags, machine)
        if beam_version.is_tested():
            # Beam builds a parser of flags for each view, and takes several views for each step.
            vars(pipeline.options)["view_as"] = functools.cache(pipeline.options.view_as)
        pipeline | graph(options, machine)
        pipeline.run()


def _own_error(failure: Exception) -> Error | None:
    """Our error, out of whatever the runner has made of it."""
    if isinstance(failure, Error):
        return type(failure)(_STEP_NOTE.sub("", str(failure)))
    quoted = _QUOTED.findall(str(failure))
    if not quoted:
        return None
    name, text = quoted[-1]
    kind: type[Error] = getattr(errors, name, errors.StorageError)
    return kind(text.rpartition(f"{name}: ")[2])


def run(options: Options, flags: PipelineOptions, watch: Watcher, graph: Graph) -> bool:
    """Run the conversion. Returns False if a job was only launched, or a template made."""
    local = is_local(flags.view_as(StandardOptions).runner)
    try:
        with quiet_beam():
            if not local:
                return remote.run(options, flags, graph)
            _run_here(options, flags, watch, graph)
    except Exception as failure:
        if error := _own_error(failure) or as_shortage(failure):
            raise error from None
        if local:
            raise
        raise remote.explain(failure) from failure
    return True
