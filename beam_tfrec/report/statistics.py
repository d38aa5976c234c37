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
from beam_tfrec.report.quota import Quota
from beam_tfrec.report.tally import Instance, Tally, Thumbnail

HISTOGRAMS = image.HISTOGRAMS | {x: y for own in features.ALL for x, y in own.histograms.items()}
_RANGES = ("width", "height", "channels", "objects")
_THUMBNAIL_SIDE = 200
_SHAPES_DRAWN = 50


def thumbnail(
    subject: Record | Sample,
    code: str,
    rank: tuple[int, ...],
    split: str,
    schema: Schema | None = None,
) -> Thumbnail | None:
    """A picture for a finding, or None if the image does not decode, as an unchecked one may not.

    A sample has to be validated, and its annotations are drawn if `schema` is given.
    """
    if isinstance(subject, Sample):
        subject = Record((schema or Schema()).encode(subject))
    shapes, stored = drawing.shapes_of(subject), image.decode(subject)
    assert stored is not None
    try:
        picture = drawing.tinted(stored.pixels(_THUMBNAIL_SIDE), shapes)
    except Rejection:
        return None
    label = ", ".join(shape.name for shape in shapes if isinstance(shape, Caption))
    outlines = tuple(shape for shape in shapes if isinstance(shape, Outline))[:_SHAPES_DRAWN]
    jpeg = pixels.encode(picture, "jpeg", 70).data
    return Thumbnail(code, rank, split, image.filename(subject), label, jpeg, outlines)


class Statistics:
    """Gathers plain lists for each sample, and bins them once at the end."""

    def __init__(self, schema: Schema, split: str, part: int, gallery: int | Quota) -> None:
        self._features, self._split, self._part, self._gallery = (
            schema.features,
            split,
            part,
            gallery if isinstance(gallery, int) else 4 * (part == 0),
        )
        self._measures: Measures = defaultdict(list)
        self._thumbnails: list[Thumbnail] = []
        self._repairs_shown: set[str] = set()
        self._instances: dict[str, Instance] = {}
        self._count = 0

    def add(self, sample: Sample, values: Features) -> None:
        assert sample.image is not None
        self._count += 1
        image.measure(sample.image, self._measures)
        for feature in self._features:
            feature.measure(sample, self._measures)
        for main in self._features[:1]:
            self._measures["class"] += (names := main.class_names(sample))
            for name in names:
                if name not in self._instances:
                    self._instances[name] = Instance(
                        sample.source, sample.filename, self._split, sample.source_id
                    )
        if self._count <= self._gallery:
            self._show(Record(values), "")
        for finding in sample.findings:
            if finding.action == "repaired" and finding.code not in self._repairs_shown:
                self._repairs_shown.add(finding.code)
                self._show(Record(values), finding.code)

    def _show(self, record: Record, code: str) -> None:
        if shown := thumbnail(record, code, (self._part, self._count), self._split):
            self._thumbnails.append(shown)

    def add_to(self, tally: Tally) -> None:
        tally.thumbnails += self._thumbnails
        tally.instances |= self._instances
        for subject, values in self._measures.items():
            if subject in _RANGES:
                tally.widen(self._split, subject, min(values), max(values))
            if subject in HISTOGRAMS or subject not in _RANGES:
                for value, times in Counter(values).items():
                    binned = HISTOGRAMS[subject].bin(value) if subject in HISTOGRAMS else value
                    tally.count(self._split, subject, binned, times)
