"""What is kept of each written part, so that a later run need not read its images again."""

from msgspec import Struct, field

from beam_tfrec.model import Finding, Value
from beam_tfrec.quality.signatures import Signature
from beam_tfrec.report.tally import Tally


class WrittenImage(Value, frozen=True, order=True):
    """Where an image's bytes were written. Of two copies, the lesser counts as the original."""

    precedence: int  # of its split
    digest: bytes
    name: str
    split: str
    label: str
    source_id: int
    part: int
    position: int  # among the part's samples, written or not


class Suspect(Value, frozen=True):
    """An image that is odd unless much of the dataset is like it."""

    image: WrittenImage
    size: tuple[int, int]
    measures: bytes


class Receipt(Struct):
    fingerprint: str  # of everything that went into the part
    split: str
    number: int
    lengths: list[int] = []  # of its records
    size: int = 0
    crc32c: int = 0
    tally: Tally = field(default_factory=Tally)
    findings: list[Finding] = []
    written_images: list[WrittenImage] = []
    signatures: list[Signature | None] = []  # of those, where copies are sought
    suspects: list[Suspect] = []
    histogram: bytes = b""  # of the measures of all its images
