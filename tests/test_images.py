"""Whatever is written decodes in TensorFlow, in the frame of its boxes."""

import io
import struct
import zlib

import numpy as np
import pytest
import tensorflow as tf
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image, ImageOps

from beam_tfrec.codecs import images, png
from beam_tfrec.codecs.header import Header
from beam_tfrec.findings import Rejection
from beam_tfrec.options import Options
from tests.helpers import by_filename, convert, picture, pixel_boxes, read_issues, write, xml
from tests.huge_images import small_files_of_huge_images

JPEG = picture(size=(320, 240), quality=95)
PNG = picture(format="PNG")
SCAN = JPEG.index(b"\xff\xda")


def decode(data):
    return tf.io.decode_jpeg(data, channels=3).numpy()


def stored(data, **options):
    notes = []
    image = images.prepare(data, images.read_header(data), True, Options("voc", **options), notes)
    return image, [code for code, _ in notes]


def with_orientation(orientation, format="JPEG", size=(64, 48)):
    exif = Image.Exif()
    exif[0x0112] = orientation
    options = {"lossless": True} if format == "WEBP" else {}
    return picture(size=size, format=format, exif=exif, **options)


def difference(one, other):
    return np.abs(np.asarray(one, float) - np.asarray(other, float)).mean()


@pytest.mark.parametrize(
    ("data", "format", "channels"),
    [
        (picture(mode="L"), "jpeg", 1),
        (picture(mode="CMYK"), "jpeg", 4),
        (picture(progressive=True), "jpeg", 3),
        (picture(format="MPO", save_all=True, append_images=[Image.new("RGB", (9, 9))]), "jpeg", 3),
        (JPEG + b"trailer" * 50, "jpeg", 3),
        (PNG + b"trailer", "png", 3),
        (picture(format="PNG", mode="P"), "png", 3),
        (picture(format="PNG", mode="RGBA"), "png", 4),
        (picture(format="PNG", mode="I;16"), "png", 1),
    ],
    ids=lambda value: "" if isinstance(value, bytes) else None,
)
def test_what_tensorflow_reads_is_kept_as_it_is(data, format, channels):
    image, notes = stored(data)
    assert (image.data, image.format, image.channels, notes) == (data, format, channels, [])
    assert decode(data).shape == (image.height, image.width, 3)


@pytest.mark.parametrize("format", ["WEBP", "GIF", "BMP", "TIFF"])
def test_other_formats_become_png_without_loss(format):
    data = picture(format=format)
    image, notes = stored(data)
    assert (image.format, notes) == ("png", ["image_converted"])
    assert np.array_equal(decode(image.data), Image.open(io.BytesIO(data)).convert("RGB"))


@pytest.mark.parametrize(
    "data",
    [
        JPEG[:SCAN] + b"stray" + JPEG[SCAN:],
        JPEG[:11] + b"\x07" + JPEG[12:],
        JPEG[:-2] + b"\x01" * 40 + JPEG[-2:],
        JPEG[:-2] + bytes(500) + JPEG[-2:],
        JPEG[:2] + b"\xff\xe2\0\x11ICC_PROFILE\0\2\1x" + JPEG[2:],
    ],
    ids=["before the scan", "JFIF version", "before the end", "padding", "colour profile"],
)
def test_a_harmless_warning_is_noted(data):
    image, notes = stored(data)
    assert (image.data, notes) == (data, ["jpeg_warning"])
    assert np.array_equal(decode(data), decode(JPEG))


STRAY = [
    JPEG[:SCAN] + b"stray" + JPEG[SCAN:],
    JPEG[:-2] + b"\1\2\3" * 20 + JPEG[-2:],
    JPEG[:SCAN] + b"stray" + JPEG[SCAN:-2] + bytes(500) + JPEG[-2:],
]
TWO_STARTS = [JPEG[:2] + JPEG, JPEG[:SCAN] + JPEG[:2] + JPEG[SCAN:]]


def without_bytes(value):
    return "" if isinstance(value, bytes) else None


@pytest.mark.parametrize("data", STRAY + TWO_STARTS, ids=without_bytes)
@pytest.mark.parametrize("encoding", ["jpeg", "png"])
def test_an_encoding_that_is_asked_for_leaves_stray_bytes_out(data, encoding):
    image, notes = stored(data, image_encoding=encoding)
    assert notes == ["jpeg_repaired"]
    assert stored(image.data)[1] == []
    assert np.array_equal(decode(image.data), decode(stored(JPEG, image_encoding=encoding)[0].data))


def test_a_jpeg_with_another_warning_is_encoded_anew_when_a_jpeg_is_asked_for():
    image, notes = stored(JPEG[:11] + b"\x07" + JPEG[12:], image_encoding="jpeg")
    assert (notes, stored(image.data)[1]) == (["jpeg_repaired"], [])


@pytest.mark.parametrize("data", TWO_STARTS, ids=without_bytes)
@pytest.mark.parametrize("check", ["decode", "header"])
def test_a_second_start_marker_is_removed(data, check):
    image, notes = stored(data, image_check=check)
    assert (image.data, notes) == (JPEG, ["jpeg_repaired"])


@pytest.mark.parametrize("where", [2, 20, SCAN, len(JPEG) - 2])
@pytest.mark.parametrize("body", [b"", b"\0\0", b"\0\2", b"\0\4ab"])
def test_verify_passes_no_marker_that_tensorflow_fails_on(where, body):
    passed = 0
    for marker in (0, 1, 2, *range(0xBF, 0x100)):
        data = JPEG[:where] + bytes([0xFF, marker]) + body + JPEG[where:]
        try:
            images.prove(data, images.read_header(data), [])
        except Rejection:
            continue
        assert decode(data).shape == (240, 320, 3)
        passed += 1
    assert passed


@pytest.mark.parametrize(("source", "channels"), [("raw", 1), ("png", 3)])
def test_bare_pixels_stay_grey_only_where_the_source_has_no_image_files(source, channels):
    data = bytes(64 * 48) if source == "raw" else picture(format="PNG", mode="L")
    options = Options("voc", image_encoding="raw")
    image = images.prepare(data, Header(source, 64, 48, 1), True, options, [])
    assert (image.channels, len(image.data)) == (channels, 64 * 48 * channels)


def huge_png(side):
    header = b"IHDR" + struct.pack(">IIBBBBB", side, side, 8, 2, 0, 0, 0)
    return PNG[:12] + header + zlib.crc32(header).to_bytes(4) + PNG[33:]


@pytest.mark.parametrize(
    ("data", "says"),
    [
        (b"", "empty"),
        (JPEG[: len(JPEG) // 2], "cut short"),
        (JPEG[:100], "cut short"),
        (JPEG[:SCAN] + b"stray" + JPEG[SCAN:-900], "cut short"),
        (PNG[:-20], "cut short"),
        (picture(format="BMP")[:-99], "cut short"),
        (JPEG[:4000] + bytes(4096) + JPEG[8096:], "zeroed"),
        (bytes(4096) + JPEG[4096:], "zeroed"),
        (PNG[:200] + bytes(64) + PNG[264:], "checksum"),
        (b"<!DOCTYPE html><title>404</title>", "HTML"),
        (b"version https://git-lfs.github.com/spec/v1\noid sha256:0", "Git LFS"),
        (b"%!PS-Adobe-3.0 EPSF-3.0", "no known format"),
        (huge_png(60_000), "60000x60000; the limit"),
    ],
    ids=lambda value: "" if isinstance(value, bytes) else None,
)
@pytest.mark.parametrize("options", [{}, {"resize": (20,)}], ids=["kept", "resized"])
def test_a_rejection_says_what_the_file_is(data, says, options):
    with pytest.raises(Rejection, match=says):
        stored(data, **options)


@pytest.mark.parametrize("data", small_files_of_huge_images(), ids=lambda data: repr(data[:12]))
def test_a_small_file_may_not_declare_a_huge_image(data):
    with pytest.raises(Rejection, match="declares 13000x13000 pixels in only"):
        images.read_header(data)


@pytest.mark.parametrize(("format", "mode"), [("PNG", "1"), ("GIF", "L"), ("JPEG", "L")])
def test_a_large_blank_image_is_no_such_file(format, mode):
    Image.new(mode, (6000, 4000)).save(encoded := io.BytesIO(), format, optimize=True)
    assert images.read_header(encoded.getvalue()).width == 6000


def with_valid_checksums(png):
    fixed, start = png[:8], 8
    while start + 12 <= len(png):
        end = start + 8 + int.from_bytes(png[start : start + 4])
        fixed += png[start:end] + zlib.crc32(png[start + 4 : end]).to_bytes(4)
        start = end + 4
    return fixed


ORIGINALS = [
    picture(size=(24, 16)),
    picture(size=(24, 16), progressive=True),
    picture(size=(24, 16), mode="CMYK"),
    picture(size=(40, 40), restart_marker_blocks=1),
    with_orientation(6, size=(16, 8)),
    picture(size=(8, 6), format="PNG", compress_level=0),
    picture(size=(8, 6), format="PNG", mode="P"),
    picture(size=(8, 6), format="GIF"),
    picture(size=(8, 6), format="WEBP"),
]


@settings(max_examples=1500)
@given(st.sampled_from(ORIGINALS), st.randoms(use_true_random=False))
def test_whatever_passes_decodes_in_tensorflow(original, random):
    data = bytearray(original)
    for _ in range(random.randint(1, 3)):
        start = random.randrange(len(data))
        data[start : start + random.randint(0, 3)] = random.randbytes(random.randint(1, 3))
    damaged = with_valid_checksums(bytes(data)) if data[1:4] == b"PNG" else bytes(data)
    try:
        image, _ = stored(damaged)
    except Rejection:
        return
    assert decode(image.data).shape == (image.height, image.width, 3)


@pytest.mark.parametrize("mode", ["L", "LA", "P", "RGB", "RGBA", "I;16", "1"])
def test_a_png_that_is_inflated_once_keeps_its_pixels(mode):
    data = picture(1, (90, 70), "PNG", mode)
    original, again = (Image.open(io.BytesIO(x)) for x in (data, png.inflated(data)))
    assert (again.tobytes(), again.getpalette()) == (original.tobytes(), original.getpalette())


def test_an_animated_png_is_resized_from_its_first_frame():
    first, second = (Image.new("RGB", (20, 20), colour) for colour in ("red", "blue"))
    first.save(encoded := io.BytesIO(), "PNG", save_all=True, append_images=[second])
    data = encoded.getvalue()
    assert images.decode(data, images.read_header(data), (5, 5), []).getcolors() == [
        (25, (255, 0, 0))
    ]


@pytest.mark.parametrize("shape", [(5, 7), (5, 7, 3), (70, 90), (70, 90, 3)])
def test_a_written_png_holds_its_pixels(shape):
    pixels = np.random.default_rng(0).integers(0, 256, shape, np.uint8)
    assert (tf.io.decode_png(png.encode(pixels)).numpy().reshape(shape) == pixels).all()


def test_the_header_check_reads_only_format_and_size():
    image, _ = stored(JPEG[:-900], image_check="header")
    assert (image.format, image.width, image.height) == ("jpeg", 320, 240)


@pytest.mark.parametrize("format", ["JPEG", "PNG", "WEBP", "TIFF"])
@pytest.mark.parametrize(
    ("orientation", "declared", "upright", "code"),
    [
        (6, (48, 64), True, "orientation_applied"),
        (8, (96, 128), True, "orientation_applied"),
        (6, (64, 48), False, "orientation_removed"),
        (6, None, True, "orientation_assumed"),
        (3, (64, 48), True, "orientation_assumed"),
        (9, (64, 48), False, None),
    ],
)
def test_pixels_are_stored_in_the_frame_of_the_boxes(
    tmp_path, format, orientation, declared, upright, code
):
    data = with_orientation(orientation, format)
    source = write(tmp_path / "in", {"a.jpg": data, "a.xml": xml(size=declared)})
    convert("voc", source, tmp_path / "out")
    record = by_filename(tmp_path / "out")["a.jpg"]
    [encoded] = record["image/encoded"]

    unturned = Image.open(io.BytesIO(picture(format="PNG")))
    expected = ImageOps.exif_transpose(Image.open(io.BytesIO(data))) if upright else unturned
    assert difference(decode(encoded), expected) < 8
    assert (*record["image/width"], *record["image/height"]) == expected.size
    assert Image.open(io.BytesIO(encoded)).getexif().get(0x0112, 1) not in range(2, 9)
    scale = 2 if declared == (96, 128) else 1
    assert pixel_boxes(record) == [("dog", *(edge / scale for edge in (8, 6, 32, 24)))]
    found = [x["code"] for x in read_issues(tmp_path / "out") if "orientation" in x["code"]]
    assert found == ([code] if code else [])


def test_every_public_test_image_converts_upright(data, tmp_path):
    manifest = convert("classification", data / "images", tmp_path)
    assert manifest["samples"] == {"found": 214, "written": 214, "rejected": 0, "skipped": 0}
    decoded = {}
    for name, record in by_filename(tmp_path).items():
        decoded[name] = decode(record["image/encoded"][0])
        assert decoded[name].shape == (*record["image/height"], *record["image/width"], 3)
    for number in range(9):
        landscape = decoded[f"exif/Landscape_{number}.jpg"]
        assert difference(landscape, decoded["exif/Landscape_1.jpg"]) < 8
