"""Decoding, changing and encoding pixels, for the images that cannot be stored as they are."""

import contextlib
import io
from collections.abc import Iterator

import numpy as np
import PIL.Image
import simplejpeg
from PIL.Image import Image as Pixels
from PIL.Image import Resampling, Transpose

from beam_tfrec import limits
from beam_tfrec.codecs import png
from beam_tfrec.codecs.header import (
    ORIENTATION_TAG,
    Header,
    damaged,
    valid_orientation,
    warnings_ignored,
)
from beam_tfrec.findings import Rejection
from beam_tfrec.model import Image

# Pillow knows more, some of which run other programs.
_FORMATS = ("JPEG", "PNG", "WEBP", "GIF", "BMP", "TIFF", "PPM", "AVIF", "JPEG2000")
_TO_UPRIGHT = {
    2: Transpose.FLIP_LEFT_RIGHT,
    3: Transpose.ROTATE_180,
    4: Transpose.FLIP_TOP_BOTTOM,
    5: Transpose.TRANSPOSE,
    6: Transpose.ROTATE_270,
    7: Transpose.TRANSVERSE,
    8: Transpose.ROTATE_90,
}
_INVERSE = {6: 8, 8: 6}


@contextlib.contextmanager
def _opened(data: bytes) -> Iterator[Pixels]:
    try:
        with warnings_ignored():
            yield PIL.Image.open(io.BytesIO(data), formats=_FORMATS)
    except PIL.Image.DecompressionBombError:
        detail = f"The image has more than the limit of {limits.IMAGE_PIXELS:,} pixels"
        raise Rejection("image_too_large", detail) from None
    except PIL.UnidentifiedImageError:
        raise damaged(f"it is in no known format, and starts with {data[:12]!r}") from None
    except (Rejection, MemoryError):
        raise
    except Exception as error:  # Pillow raises many kinds on bad bytes
        raise damaged("it is cut short" if "truncated" in str(error) else str(error)) from None


def _orientation(pixels: Pixels) -> int:
    return valid_orientation(pixels.getexif().get(ORIENTATION_TAG))


def header(data: bytes) -> Header:
    with _opened(data) as pixels:
        orientation, (width, height) = _orientation(pixels), pixels.size
        if pixels.format == "TIFF" and orientation > 4:  # Pillow gives a TIFF's upright size
            width, height = height, width
        return Header(str(pixels.format), width, height, len(pixels.getbands()), orientation)


def decode(data: bytes, *, keep_palette: bool = False) -> Pixels:
    """The first frame as it is stored, in a mode that PNG can hold."""
    with _opened(data) as pixels:
        # Pillow turns a TIFF upright as it loads it, and no other format.
        turned = _orientation(pixels) if pixels.format == "TIFF" else 1
        pixels.load()
        stored = turn(pixels, _INVERSE.get(turned, turned))
        return stored if keep_palette and stored.mode == "P" else _plain(stored)


def _plain(pixels: Pixels) -> Pixels:
    if pixels.mode in ("L", "LA", "RGB", "RGBA", "I;16"):
        return pixels
    if pixels.mode == "F" or pixels.mode.startswith("I"):
        values = np.asarray(pixels)
        if pixels.mode == "F" or values.min() < 0 or values.max() > 0xFFFF:
            raise Rejection("image_unsupported", "Its pixels are floats or 32-bit integers")
        return PIL.Image.fromarray(values.astype(np.uint16))
    if pixels.mode == "1":
        return pixels.convert("L")
    return pixels.convert("RGBA" if pixels.has_transparency_data else "RGB")


def from_raw(data: bytes, width: int, height: int, channels: int) -> Pixels:
    return PIL.Image.frombytes("L" if channels == 1 else "RGB", (width, height), data)


def turn(pixels: Pixels, orientation: int) -> Pixels:
    return pixels if orientation == 1 else pixels.transpose(_TO_UPRIGHT[orientation])


def with_channels(pixels: Pixels, channels: int) -> Pixels:
    """Eight-bit grey or RGB. Alpha and the low byte are dropped, as TensorFlow drops them."""
    if pixels.mode == "I;16":
        pixels = PIL.Image.fromarray((np.asarray(pixels) >> 8).astype(np.uint8))
    mode = "L" if channels == 1 else "RGB"
    return pixels if pixels.mode == mode else pixels.convert(mode)


def resize(
    pixels: Pixels, size: tuple[int, int], extent: tuple[float, float] | None = None
) -> Pixels:
    """The picture, or its top left `extent`, at `size`. Shrinking is antialiased."""
    extent = extent or pixels.size
    if pixels.size == size == extent:
        return pixels
    return pixels.resize(size, Resampling.BILINEAR, (0, 0, extent[0], extent[1]))


def encode(pixels: Pixels, format: str, jpeg_quality: int) -> Image:
    """The pixels in one of the stored formats, with no metadata."""
    if format == "jpeg":
        pixels = with_channels(pixels, 1 if pixels.mode in ("L", "LA", "I;16") else 3)
        if max(pixels.size) > 65_500:
            raise Rejection("image_too_large", "A JPEG cannot be more than 65,500 pixels a side")
        array = np.asarray(pixels).reshape(pixels.height, pixels.width, -1)
        colours, chroma = ("GRAY", "Gray") if pixels.mode == "L" else ("RGB", "420")
        data = simplejpeg.encode_jpeg(array, jpeg_quality, colours, chroma, fastdct=False)
    elif format != "png":
        data = pixels.tobytes()
    elif pixels.mode in ("L", "RGB"):
        data = png.encode(np.asarray(pixels))
    else:
        buffer = io.BytesIO()
        pixels.save(buffer, "PNG", compress_level=2, icc_profile=None)
        data = buffer.getvalue()
    return Image(data, format, pixels.width, pixels.height, len(pixels.getbands()))
