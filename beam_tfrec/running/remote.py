"""Running the graph on a cluster: Dataflow, Flink, or any other portable runner."""

import re
import sys
import tempfile
from typing import Any

import apache_beam as beam
import grpc  # type: ignore[import-untyped]
from apache_beam.options.pipeline_options import PipelineOptions, SetupOptions, StandardOptions
from apache_beam.portability.api import beam_job_api_pb2
from apache_beam.runners.runner import PipelineResult

from beam_tfrec.errors import Error, UsageError
from beam_tfrec.options import Options
from beam_tfrec.running import dataflow
from beam_tfrec.running.wheel import build_wheel
from beam_tfrec.transforms.convert import Convert, Graph
from beam_tfrec.transforms.workers import Workers

_IMAGE_FLAGS = ("sdk_container_image", "environment_config", "environment_options")
# As Beam reports a job that failed or was cancelled: on a portable runner, and on Dataflow.
_ENDED = re.compile(r"failed in state|Dataflow pipeline failed")


def _starts_from_bare_image(flags: PipelineOptions) -> bool:
    """An image, a process or a pool that the user names has the package already."""
    settings = flags.get_all_options()
    in_docker = (settings["environment_type"] or "DOCKER") == "DOCKER"
    named = any(settings[name] for name in _IMAGE_FLAGS)
    return in_docker and (not named or bool(settings["prebuild_sdk_container_engine"]))


def _refuse_unknown_flags(runner: Any, flags: PipelineOptions) -> None:
    """Beam would drop a flag that its job server does not know. Only the server can list them."""
    given = flags.get_all_options(retain_unknown_options=True)
    unknown = given.keys() - flags.get_all_options().keys()
    # An uber jar has no server to ask. Beam sends it every flag.
    if not unknown or given["flink_submit_uber_jar"]:
        return
    if not hasattr(runner, "create_job_service"):
        raise UsageError(f"--{min(unknown)} is not a flag of ours or of Beam.")
    connect = runner.create_job_service

    def connect_and_check(options: PipelineOptions) -> Any:
        handle = connect(options)
        request = beam_job_api_pb2.DescribePipelineOptionsRequest()
        described = handle.job_service.DescribePipelineOptions(request, timeout=handle.timeout)
        if wrong := unknown - {option.name for option in described.options}:
            raise UsageError(f"--{min(wrong)} is not a flag of ours, of Beam or of its job server.")
        return handle

    runner.create_job_service = connect_and_check


def submit(options: Options, flags: PipelineOptions, graph: Graph = Convert) -> PipelineResult:
    """Start the job, or write its template."""
    if dataflow.is_named(flags.view_as(StandardOptions).runner):
        dataflow.check(options, flags)
        dataflow.complete_folders(flags)
    # Workers use nothing from the caller's __main__, and may not be able to load it.
    flags.view_as(SetupOptions).save_main_session = False
    try:
        pipeline = beam.Pipeline(options=flags)
    except (ValueError, ImportError) as error:
        raise UsageError(str(error)) from None
    _refuse_unknown_flags(pipeline.runner, flags)
    pipeline | graph(options, Workers())
    with tempfile.TemporaryDirectory() as scratch:
        if _starts_from_bare_image(pipeline.options):
            setup = pipeline.options.view_as(SetupOptions)
            setup.extra_packages = [*(setup.extra_packages or ()), build_wheel(scratch)]
        return pipeline.run()


def _cause(failure: Exception) -> str:
    """A runner's own failure, without the stack traces of up to three programs."""
    if isinstance(failure, grpc.RpcError):
        return str(failure.details())
    lines = [line for line in str(failure).splitlines() if line[:1].strip()]
    # Python and Java both indent their frames, and end with the deepest cause.
    stacked = "Traceback (" in str(failure) or "\tat " in str(failure)
    return " ".join(lines[-1:] if stacked else lines) or type(failure).__name__


def run(options: Options, flags: PipelineOptions, graph: Graph = Convert) -> bool:
    """Run the job to its end, or return False if the flags say not to wait for one."""
    result = submit(options, flags, graph)
    settings = flags.get_all_options()
    if dataflow.is_named(settings["runner"]):
        if settings["template_location"] or settings["dry_run"]:
            return False
        print("Dataflow job:", dataflow.job_page(result.job_id(), flags), file=sys.stderr)
    if settings["no_wait_until_finish"]:
        return False
    try:
        with dataflow.showing_progress():
            state = result.wait_until_finish()
    except KeyboardInterrupt:
        print("A job on a cluster goes on until you cancel it there.", file=sys.stderr)
        raise
    except Exception as failure:
        if _ENDED.search(str(failure)):
            raise
        raise Error(
            f"Contact with the job was lost, and it may still be running: {_cause(failure)}\n"
            f"The dataset is in {options.folder} once its manifest.json is."
        ) from failure
    if state != "DONE":
        raise Error(f"The job ended in the state {state}.")
    return True


def explain(failure: Exception) -> Error:
    if isinstance(failure, grpc.FutureTimeoutError):
        return Error("The job server did not answer. Check --job_endpoint.")
    subject = "The job server" if isinstance(failure, grpc.RpcError) else "The job"
    return Error(f"{subject} failed: {_cause(failure)}")
