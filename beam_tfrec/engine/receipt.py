"""What is kept of each written part, so that a later run need not read its images again."""

from msgspec import Struct, field

from beam_tfrec.model import Finding, Value
from beam_tfrec.report.tally import Tally


class WrittenImage(Value, frozen=True, order=True):
    """Where an image's bytes were written."""

    digest: bytes
    name: str
    split: str
    label: str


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
