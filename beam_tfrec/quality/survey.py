"""Signatures and measures, taken of many images at once since NumPy's cost is by the call."""

import dataclasses
from collections import defaultdict
from typing import Any

import numpy as np

from beam_tfrec.codecs.preview import Preview
from beam_tfrec.features import image
from beam_tfrec.features.feature import Size
from beam_tfrec.features.image import Loaded
from beam_tfrec.findings import Rejection
from beam_tfrec.model import File, Sample
from beam_tfrec.options import Options
from beam_tfrec.quality import oddities
from beam_tfrec.quality.signatures import Signature, signatures

_BATCH_PIXELS = 100_000


class Survey:
    """Of images in the order that they are added. Call `finish` after the last."""

    def __init__(self) -> None:
        self.sizes: list[Size] = []
        self.signatures: list[Signature | None] = []
        self._measured: list[int] = []
        self._pixel_measures: list[Any] = []
        self._waiting: dict[Size, list[tuple[int, Preview, File | None]]] = defaultdict(list)
        self._pixels_waiting = 0

    def add(self, sample: Sample, loaded: Loaded) -> None:
        """`sample` is as it was before its image was loaded."""
        if preview := loaded.preview:
            file = None if sample.image else sample.file
            self._waiting[preview.width, preview.height].append((len(self.sizes), preview, file))
            self._pixels_waiting += preview.grey.size
        self.sizes.append(loaded.size)
        self.signatures.append(None)
        if self._pixels_waiting > _BATCH_PIXELS:
            self._take_waiting()

    def _take_waiting(self) -> None:
        for alike in self._waiting.values():
            numbers, previews, files = zip(*alike, strict=True)
            greys = np.array([x.grey for x in previews])
            sources = zip(map(self.sizes.__getitem__, numbers), files, strict=True)
            for number, one in zip(numbers, signatures(greys, previews[0], sources), strict=True):
                self.signatures[number] = one
            self._measured += numbers
            self._pixel_measures.append(oddities.of_pixels(greys))
        self._waiting.clear()
        self._pixels_waiting = 0

    def finish(self) -> Any:
        """Each image's `oddities.measures`."""
        self._take_waiting()
        if not self._measured:
            return oddities.measures(self.sizes, None)
        in_order = np.concatenate(self._pixel_measures)[np.argsort(self._measured)]
        return oddities.measures(self.sizes, in_order)


def signature_of(sample: Sample, options: Options) -> Signature | None:
    """Reads the image, and gives the signature that a run with these options would take of it.

    None if the image is damaged, or too plain to be told from others.
    """
    if options.image_check != "decode":
        options = dataclasses.replace(options, image_check="decode")
    survey = Survey()
    try:
        loaded = image.load(sample, options, [], with_preview=True)
    except Rejection:
        return None
    survey.add(sample, loaded)
    survey.finish()
    return survey.signatures[0]
