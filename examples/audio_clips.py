"""A dataset that no format covers: audio clips of different lengths, from a generator.

python examples/audio_clips.py OUTPUT
"""

import sys
from collections.abc import Iterator

import numpy as np

import beam_tfrec

RATE = 8000
PITCHES = {"A": 440.0, "C": 523.25, "E": 659.25}


def clips(count: int) -> Iterator[dict[str, object]]:
    rng = np.random.default_rng(0)
    for _ in range(count):
        note = str(rng.choice(list(PITCHES)))
        seconds = np.arange(rng.integers(RATE // 4, RATE)) / RATE
        wave = np.sin(2 * np.pi * PITCHES[note] * seconds) + rng.normal(0, 0.1, len(seconds))
        yield {"audio": wave.astype(np.float32), "rate": RATE, "note": note}


def main(output: str) -> None:
    beam_tfrec.write(clips(200), output=output, split_ratios={"train": 0.8, "val": 0.2})
    for split in ("train", "val"):
        records = beam_tfrec.Records(output, split)
        print(split, len(records), "clips,", sum(len(x["audio"]) for x in records) // RATE, "s")


if __name__ == "__main__":
    main(*sys.argv[1:])
