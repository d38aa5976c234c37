"""The counts and thumbnails of one part's records."""

from collections import Counter, defaultdict

from beam_tfrec import features
from beam_tfrec.codecs import pixels
from beam_tfrec.codecs.example import Features
from beam_tfrec.features import drawing, image
from beam_tfrec.features.feature import Caption, Measures, Outline, Record
from beam_tfrec.features.schema import Schema
from beam_tfrec.findings import Rejection
from beam_tfrec.model import Sample
from beam_tfrec.report.tally import Tally, Thumbnail

HISTOGRAMS = image.HISTOGRAMS | {x: y for own in features.ALL for x, y in own.histograms.items()}
_RANGES = ("width", "height", "channels", "objects")
_THUMBNAIL_SIDE = 200
_SHAPES_DRAWN = 50


class Statistics:
    """Gathers plain lists for each sample, and bins them once at the end."""

    def __init__(self, schema: Schema, split: str, part: int, gallery: int) -> None:
        self._features, self._split, self._part, self._gallery = (
            schema.features,
            split,
            part,
            gallery,
        )
        self._measures: Measures = defaultdict(list)
        self._thumbnails: list[Thumbnail] = []
        self._repairs_shown: set[str] = set()
        self._count = 0

    def add(self, sample: Sample, values: Features) -> None:
        assert sample.image is not None
        self._count += 1
        image.measure(sample.image, self._measures)
        for feature in self._features:
            feature.measure(sample, self._measures)
        for main in self._features[:1]:
            self._measures["class"] += main.class_names(sample)
        if self._count <= self._gallery:
            self._show(Record(values), "")
        for finding in sample.findings:
            if finding.action == "repaired" and finding.code not in self._repairs_shown:
                self._repairs_shown.add(finding.code)
                self._show(Record(values), finding.code)

    def _show(self, record: Record, code: str) -> None:
        shapes, stored = drawing.shapes_of(record), image.decode(record)
        assert stored is not None
        try:
            picture = drawing.tinted(stored.pixels(_THUMBNAIL_SIDE), shapes)
        except Rejection:  # under --image_check=header
            return
        label = ", ".join(shape.name for shape in shapes if isinstance(shape, Caption))
        outlines = tuple(shape for shape in shapes if isinstance(shape, Outline))[:_SHAPES_DRAWN]
        jpeg, rank = pixels.encode(picture, "jpeg", 70).data, (self._part, self._count)
        name = image.filename(record)
        self._thumbnails.append(Thumbnail(code, rank, self._split, name, label, jpeg, outlines))

    def add_to(self, tally: Tally) -> None:
        tally.thumbnails += self._thumbnails
        for subject, values in self._measures.items():
            if subject in _RANGES:
                tally.widen(self._split, subject, min(values), max(values))
            if subject in HISTOGRAMS or subject not in _RANGES:
                for value, times in Counter(values).items():
                    binned = HISTOGRAMS[subject].bin(value) if subject in HISTOGRAMS else value
                    tally.count(self._split, subject, binned, times)
