"""Turning one part's samples into records, and keeping account of them."""

from collections import Counter, deque
from collections.abc import Callable, Iterator

import msgspec
import numpy as np
from msgspec.structs import replace

from beam_tfrec import storage
from beam_tfrec.codecs import example, images, pixels
from beam_tfrec.codecs.header import Header
from beam_tfrec.engine.plan import Plan
from beam_tfrec.engine.receipt import Receipt, WrittenImage
from beam_tfrec.engine.shuffle import KEY_BYTES, source_id
from beam_tfrec.features import records
from beam_tfrec.features.validation import validate
from beam_tfrec.findings import Rejection
from beam_tfrec.model import Image, Sample
from beam_tfrec.options import Options
from beam_tfrec.report.tally import GALLERY, Thumbnail, octave
from beam_tfrec.threads import map_ahead

_DECODER = msgspec.msgpack.Decoder(Sample)
_THUMBNAIL_SIDE = 200
_BOXES_DRAWN = 50
# In bytes. A smaller image spends most of its time in Python, where threads only take turns.
_WORTH_A_THREAD = 32_000
_FILES_AHEAD = 16


def _thumbnail(image: Image) -> bytes:
    if image.format in ("raw", "int64"):
        header = Header("raw", image.width, image.height, image.channels)
    else:
        header = images.read_header(image.data)
    scale = min(1, _THUMBNAIL_SIDE / max(image.width, image.height))
    size = max(1, round(image.width * scale)), max(1, round(image.height * scale))
    return pixels.encode(images.decode(image.data, header, size, []), "jpeg", 70).data


class _Ledger:
    """Gathers plain lists for each sample, and bins them once at the end."""

    def __init__(self, receipt: Receipt, gallery: int) -> None:
        self.receipt, self.gallery = receipt, gallery
        self.shapes: list[tuple[int, int, int, str, int]] = []
        self.names: list[str] = []
        self.areas: list[float] = []
        self.shown: set[str] = set()

    def add(self, sample: Sample, digest: bytes) -> None:
        receipt, image, boxes = self.receipt, sample.image, sample.boxes
        assert image is not None
        name = sample.file.name if sample.file else f"{sample.source}, {sample.where}"
        receipt.written_images.append(
            WrittenImage(digest[:32], name, receipt.split, sample.label or "")
        )
        self.shapes.append((image.width, image.height, image.channels, image.format, len(boxes)))
        if sample.label is not None:
            self.names.append(sample.label)
        for box in boxes:
            self.names.append(box.name)
            self.areas.append(box.area or 0)
        if len(self.shapes) <= self.gallery:
            self._show(sample, image, "")
        for found in sample.findings:
            if found.action == "repaired" and found.code not in self.shown:
                self.shown.add(found.code)
                self._show(sample, image, found.code)

    def _show(self, sample: Sample, image: Image, code: str) -> None:
        try:
            jpeg = _thumbnail(image)
        except Rejection:  # under --image_check=header
            return
        boxes = tuple((x.name, x.xmin, x.ymin, x.xmax, x.ymax) for x in sample.boxes[:_BOXES_DRAWN])
        rank, split = (self.receipt.number, len(self.shapes)), self.receipt.split
        shown = Thumbnail(code, rank, split, sample.filename, sample.label or "", jpeg, boxes)
        self.receipt.tally.thumbnails.append(shown)

    def close(self) -> None:
        tally, split = self.receipt.tally, self.receipt.split
        for (width, height, channels, format, objects), times in Counter(self.shapes).items():
            tally.count(split, "image_side", octave(max(width, height)), times)
            tally.count(split, "image_format", format, times)
            tally.count(split, "objects", objects if objects < 5 else octave(objects), times)
            measures = {"width": width, "height": height, "channels": channels, "objects": objects}
            for subject, value in measures.items():
                tally.widen(split, subject, value, value)
        for name, times in Counter(self.names).items():
            tally.count(split, "class", name, times)
        for side, times in Counter(np.ceil(np.sqrt(self.areas)).tolist()).items():
            tally.count(split, "box_side", octave(side), times)


def _announced(payloads: list[bytes]) -> Iterator[Sample]:
    """The samples. The disk learns of each some way ahead, and reads while others are checked."""
    waiting: deque[Sample] = deque()
    for payload in payloads:
        waiting.append(sample := _DECODER.decode(memoryview(payload)[KEY_BYTES:]))
        if sample.file:
            storage.expect(sample.file)
        if len(waiting) > _FILES_AHEAD:
            yield waiting.popleft()
    yield from waiting


def build_records(
    payloads: list[bytes],
    receipt: Receipt,
    plan: Plan,
    options: Options,
    spare_cores: Callable[[], int],
) -> Iterator[bytes | None]:
    """A record for each payload in turn, or None where it is rejected. Fills in the receipt."""
    parts = plan.sharding[receipt.split].parts

    def build(numbered: tuple[int, Sample]) -> tuple[Sample, bytes, bytes]:
        position, sample = numbered
        id = source_id(receipt.number, parts, position)
        if plan.keep_source_ids:
            id = int(sample.original_id or 0)
        sample = validate(replace(sample, source_id=id), options)
        if sample.fate:
            return sample, b"", b""
        features = records.image_features(sample, plan.ids, plan.coarse_ids, masks=options.masks)
        record = example.serialize(records.renamed(features, options.rename_keys))
        return sample, record, features[records.DIGEST_KEY][1][0]

    def build_all() -> Iterator[tuple[Sample, bytes, bytes]]:
        """On threads to hide the input's latency, or once other parts have left cores idle."""
        samples = enumerate(_announced(payloads))
        threads = storage.backend(options.source).in_flight
        while threads == 1 and (numbered := next(samples, None)):
            yield (built := build(numbered))
            if (file := built[0].file) and file.size > _WORTH_A_THREAD:
                threads += spare_cores()
        yield from map_ahead(build, samples, threads)

    share = -(-GALLERY // len(plan.sharding))
    ledger = _Ledger(receipt, gallery=share if receipt.number == 0 else 0)
    for sample, record, digest in build_all():
        if sample.findings:
            receipt.findings += (replace(found, split=receipt.split) for found in sample.reasons)
        if record:
            ledger.add(sample, digest)
        yield record or None
    ledger.close()
