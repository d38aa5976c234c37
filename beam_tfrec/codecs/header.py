"""What an image says of itself before it is decoded."""

import warnings

from msgspec import Struct
from PIL.Image import Exif

from beam_tfrec import limits
from beam_tfrec.findings import Rejection
from beam_tfrec.threads import overlapping

ORIENTATION_TAG = 0x0112
warnings_ignored = overlapping(lambda: warnings.catch_warnings(action="ignore"))
# Any file may declare this many pixels. One that declares more needs bytes in proportion: a blank
# PNG holds 8,256 pixels a byte, and a JPEG or GIF fewer.
_CHEAP_PIXELS = 1 << 24
_PIXELS_A_BYTE = 10_000


class Header(Struct, frozen=True, gc=False):
    format: str  # "jpeg" and "png" only where TensorFlow can read the file as it is
    width: int
    height: int
    channels: int
    orientation: int = 1
    starts_twice: bool = False  # a JPEG that TensorFlow can read once it is repaired

    def __post_init__(self) -> None:
        if not self.width or not self.height:
            raise damaged(f"its header gives the size {self.width}x{self.height}")
        check_size(self.width, self.height)

    @property
    def upright_size(self) -> tuple[int, int]:
        return (self.height, self.width) if self.orientation > 4 else (self.width, self.height)


def check_size(width: int, height: int) -> None:
    if width * height > limits.IMAGE_PIXELS or max(width, height) > limits.IMAGE_SIDE:
        raise Rejection(
            "image_too_large",
            f"The image is {width}x{height}; the limit is {limits.IMAGE_PIXELS:,} pixels, "
            f"and {limits.IMAGE_SIDE:,} a side",
        )


def check_density(header: Header, file_size: int) -> None:
    """Decoders take the memory that a header asks for before they find the pixels missing."""
    if header.width * header.height > max(_CHEAP_PIXELS, _PIXELS_A_BYTE * file_size):
        raise Rejection(
            "image_too_large",
            f"It declares {header.width}x{header.height} pixels in only {file_size:,} bytes; "
            f"the limit is {_PIXELS_A_BYTE:,} pixels a byte",
        )


def damaged(cause: str) -> Rejection:
    return Rejection("image_damaged", f"The image cannot be decoded: {cause}")


def valid_orientation(value: object) -> int:
    return value if isinstance(value, int) and 1 <= value <= 8 else 1


def exif_orientation(exif: bytes) -> int:
    """The orientation in an EXIF block. A damaged block has none, as far as any viewer can tell."""
    try:
        with warnings_ignored():
            tags = Exif()
            tags.load(exif)
            return valid_orientation(tags.get(ORIENTATION_TAG))
    except Exception:  # Pillow raises many kinds on bad bytes
        return 1
