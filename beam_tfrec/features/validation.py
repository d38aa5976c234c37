"""Validation of one sample: its image, and its boxes against that image."""

from msgspec.structs import replace

from beam_tfrec import limits, storage
from beam_tfrec.codecs import images
from beam_tfrec.codecs.header import Header, check_size
from beam_tfrec.codecs.images import Notes
from beam_tfrec.features import boxes
from beam_tfrec.findings import Rejection, flag
from beam_tfrec.model import Box, File, Image, Sample
from beam_tfrec.options import Options


def read_image(file: File) -> tuple[bytes, Header]:
    if file.size > limits.IMAGE_BYTES:
        detail = f"The file has {file.size:,} bytes; the limit is {limits.IMAGE_BYTES:,}"
        raise Rejection("image_too_large", detail)
    data = storage.read(file)
    return data, images.read_header(data)


def _load(sample: Sample, options: Options, notes: Notes) -> tuple[Image, tuple[int, int]]:
    """The image to store, and its size before any resizing."""
    if packed := sample.image:
        data, header = packed.data, Header("raw", packed.width, packed.height, packed.channels)
    else:
        assert sample.file is not None
        data, header = read_image(sample.file)
    upright = boxes.drawn_upright(sample, header, notes)
    size = header.upright_size if upright else (header.width, header.height)
    return images.prepare(data, header, upright, options, notes), size


def _fit(
    sample: Sample, image: Image, size: tuple[int, int], options: Options, notes: Notes
) -> tuple[Box, ...]:
    if len(sample.boxes) > limits.OBJECTS:
        detail = f"It has {len(sample.boxes):,} objects; the limit is {limits.OBJECTS:,}"
        raise Rejection("annotation_too_large", detail)
    frame = boxes.box_frame(sample, size, notes)
    fitted = tuple(boxes.fit_boxes(sample, frame, image.width * image.height, notes))
    if not options.masks:
        return fitted
    from beam_tfrec.features.masks import draw_mask

    check_size(round(frame[0]), round(frame[1]))
    stored = image.width, image.height
    return tuple(replace(box, mask=draw_mask(box, frame, stored, notes)) for box in fitted)


def _check_record_size(image: Image, masked: tuple[Box, ...]) -> None:
    size = len(image.data) * (2 if image.format == "int64" else 1) + sum(
        len(x.mask) for x in masked
    )
    if size > limits.RECORD_BYTES:
        detail = f"Its record would have {size:,} bytes; the limit is {limits.RECORD_BYTES:,}"
        raise Rejection("record_too_large", detail)


def validate(sample: Sample, options: Options) -> Sample:
    """The sample with its image loaded and its boxes as fractions, or with the reason why not.

    A failure of storage is raised: it says nothing about the sample.
    """
    about = sample.file.name if sample.file else None
    image_notes: Notes = []
    try:
        image, size = _load(sample, options, image_notes)
    except Rejection as rejection:
        return flag(sample, rejection.code, rejection.detail, about)
    box_notes: Notes = []
    try:
        fitted = _fit(sample, image, size, options, box_notes) if sample.label is None else ()
        _check_record_size(image, fitted if options.masks else ())
    except Rejection as rejection:
        return flag(sample, rejection.code, rejection.detail)

    sample = replace(sample, image=image, boxes=fitted, fractions=True)
    for code, detail in image_notes:
        sample = flag(sample, code, detail, about)
    for code, detail in box_notes:
        sample = flag(sample, code, detail)
    return sample
