"""A Beam pipeline of your own, which ends in a dataset with every promise of `convert`.

python examples/own_pipeline.py INPUT OUTPUT
"""

import sys

from beam_tfrec import ReadSamples, WriteDataset

# isort: split
import apache_beam as beam  # after ours, which imports it without its warnings of missing extras


def main(input: str, output: str) -> None:
    # FnApiRunner is Beam's in-process runner; its DirectRunner would first try to download Prism.
    with beam.Pipeline("FnApiRunner", argv=[]) as pipeline:
        dataset = pipeline | ReadSamples(input=input)
        with_objects = dataset.samples | beam.Filter(lambda sample: bool(sample.boxes))
        with_objects | WriteDataset(output, seed=7)


if __name__ == "__main__":
    main(*sys.argv[1:])
