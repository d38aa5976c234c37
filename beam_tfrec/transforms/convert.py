"""The whole conversion as one graph, which is the same on every runner."""

from collections.abc import Callable
from typing import Any

import apache_beam as beam

from beam_tfrec.options import Options
from beam_tfrec.transforms.read import ReadSamples
from beam_tfrec.transforms.workers import Workers
from beam_tfrec.transforms.write import WriteDataset

Graph = Callable[[Options, Workers], beam.PTransform]


class Convert(beam.PTransform):
    """Its one output is the manifest."""

    def __init__(self, options: Options, workers: Workers) -> None:
        super().__init__()
        self._options, self._workers = options, workers

    def expand(self, begin: Any) -> Any:
        dataset = begin | ReadSamples.of(self._options, self._workers)
        return dataset.samples | WriteDataset.of(self._options, self._workers)
