"""Which samples the report pictures. Each is decoded again, so the whole run has a fixed number."""

from collections.abc import Mapping
from typing import NamedTuple

from beam_tfrec.report.tally import CROPS, GALLERY

_GOLDEN_RATIO = 0.6180339887498949
_SPARE = 2  # the draw may fall short
_FEWEST_CLASSES, _MOST_CLASSES, _SAMPLES_A_CLASS = 100, 1000, 500
_CROPS_IN_ALL, _FEWEST_CROPS = 120, 3


class Quota(NamedTuple):
    """A sample is pictured if its `lot` is below one of these, so no part needs to ask another."""

    gallery: float = 0
    classes: Mapping[str, float] = {}


def lot(source_id: int) -> float:
    """From 0 to 1, and evenly spread. The shuffle has already made ids random."""
    return source_id * _GOLDEN_RATIO % 1


def allot(samples_with: Mapping[str, int], samples: int) -> Quota:
    """From the number of samples with each class. Of many, the commonest and rarest are shown."""
    ranked = sorted(samples_with, key=lambda name: (samples_with[name], name))
    half = min(max(samples // _SAMPLES_A_CLASS, _FEWEST_CLASSES), _MOST_CLASSES) // 2
    shown = {*ranked[:half], *ranked[-half:]}
    crops = min(max(_CROPS_IN_ALL // max(len(shown), 1), _FEWEST_CROPS), CROPS)
    return Quota(
        (GALLERY + _SPARE) / max(samples, 1),
        {name: (crops + _SPARE) / samples_with[name] for name in sorted(shown)},
    )
