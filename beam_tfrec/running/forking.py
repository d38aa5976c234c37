"""Beam's in-process runner on every core, with no server and no port.

Beam's own process mode starts an interpreter for each worker, and reaches it through servers that
listen on every interface. Here each stage forks: its workers inherit the stage, its input and its
side inputs, and hand their output back through a pipe. A light stage is first tried here, and
forks only if that shows it to be worth it.
"""

import contextlib
import functools
import time
from collections.abc import Iterator
from types import SimpleNamespace
from typing import Any

from apache_beam.metrics.monitoring_infos import consolidate, is_user_monitoring_info
from apache_beam.portability.api import beam_fn_api_pb2
from apache_beam.runners.portability.fn_api_runner import worker_handlers
from apache_beam.runners.portability.fn_api_runner.fn_runner import BundleManager, FnApiRunner
from apache_beam.runners.worker import statesampler

from beam_tfrec.forks import map_in_forks
from beam_tfrec.transforms.step import HEAVY

_BUNDLES_A_WORKER = 8
_WORTH_FORKING_SECONDS = 0.12
_Outputs = list[tuple[bytes, str, bytes]]  # buffer, transform, data


class _ForkingBundleManager(BundleManager):
    workers: int

    def process_bundle(self, inputs: Any, outputs: Any, *timers: Any, **flags: Any) -> Any:
        context = self.bundle_context_manager
        [(name, buffer)] = inputs.items()

        def run(bundle: list[bytes]) -> Any:
            return BundleManager.process_bundle(self, {name: bundle}, outputs, *timers, **flags)[0]

        def run_in_worker(bundle: list[bytes]) -> tuple[bytes, _Outputs]:
            written: _Outputs = []
            context.get_buffer = lambda *key: SimpleNamespace(
                append=lambda data: written.append((*key, data))
            )
            return run(bundle).SerializeToString(), written

        bundles = [x for x in buffer.partition(self.workers * _BUNDLES_A_WORKER) if any(x)]
        responses = []
        worth_forking = any(HEAVY in step.annotations for step in context.stage.transforms)
        if bundles and not worth_forking:
            started = time.perf_counter()
            responses.append(run(bundles.pop()))
            worth_forking = (time.perf_counter() - started) * len(bundles) > _WORTH_FORKING_SECONDS
        # Even a lone bundle, whose garbage every later fork would otherwise inherit.
        if worth_forking and self.workers > 1 and bundles:
            workers = min(self.workers, len(bundles))
            for response, written in map_in_forks(run_in_worker, bundles, workers):
                responses.append(beam_fn_api_pb2.InstructionResponse.FromString(response))
                for buffer_id, transform, data in written:
                    context.get_buffer(buffer_id, transform).append(data)
        elif bundles:
            responses.append(run([data for bundle in bundles for data in bundle]))

        merged = beam_fn_api_pb2.InstructionResponse()
        metrics = (x for response in responses for x in response.process_bundle.monitoring_infos)
        merged.process_bundle.monitoring_infos.extend(
            consolidate(filter(is_user_monitoring_info, metrics))
        )
        return merged, []


@contextlib.contextmanager
def _quick_bundles() -> Iterator[None]:
    """Two costs of every bundle that gain nothing here.

    It ends by waiting for Beam's profiling thread to wake, by default 200 ms. And the state cache,
    which no later bundle hits, walks all imported modules to weigh each side input.
    """
    sampler, megabytes = statesampler.StateSampler, worker_handlers.STATE_CACHE_SIZE_MB
    statesampler.StateSampler = functools.partial(sampler, sampling_period_ms=2)
    worker_handlers.STATE_CACHE_SIZE_MB = 0
    try:
        yield
    finally:
        statesampler.StateSampler, worker_handlers.STATE_CACHE_SIZE_MB = sampler, megabytes


class ForkingRunner(FnApiRunner):
    """For Linux, and for graphs without state, timers or splittable steps, such as ours."""

    def __init__(self, workers: int) -> None:
        super().__init__()
        self._workers = workers

    def run_pipeline(self, pipeline: Any, options: Any) -> Any:
        with _quick_bundles():
            return super().run_pipeline(pipeline, options)

    def _get_bundle_manager(self, bundle_context_manager: Any) -> BundleManager:
        tokens = FnApiRunner.get_cache_token_generator(static=False)
        manager = _ForkingBundleManager(bundle_context_manager, cache_token_generator=tokens)
        manager.workers = self._workers
        return manager
