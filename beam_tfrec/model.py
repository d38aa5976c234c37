"""The values that flow through a conversion."""

from typing import Any, Literal

from msgspec import Struct

Action = Literal["rejected", "skipped", "repaired", "noted"]
Task = Literal["detection", "classification", "segmentation", "images", "table"]


class Value(Struct, frozen=True, array_like=True, tag=True, gc=False):
    """An immutable value that is cheap to build and to send between workers."""


class File(Value, frozen=True):
    """A file as a listing shows it."""

    path: str
    name: str  # the path below the folder that was listed
    size: int
    version: str = ""  # changes whenever the content does
    crc32c: int | None = None  # where the listing has it


class Finding(Value, frozen=True, order=True):
    """A line of issues.jsonl."""

    source: str
    code: str
    action: Action
    message: str
    split: str = ""
    records: tuple[tuple[str, int], ...] = ()  # each written sample's split and source id


class Box(Value, frozen=True, tag=False, omit_defaults=True):
    """One object. Its sample's `fractions` gives the unit of its edges."""

    name: str
    xmin: float
    ymin: float
    xmax: float
    ymax: float
    difficult: bool = False
    truncated: bool = False
    view: str = "Unspecified"
    crowd: bool = False
    area: float | None = None  # in pixels; by default the box's own
    segmentation: bytes = b""  # COCO's JSON: polygons, or run lengths
    mask: bytes = b""  # a PNG of the image's size, holding 0 and 1
    keypoints: tuple[float, ...] = ()  # each one's x and y, in the edges' unit, and visibility


class Image(Value, frozen=True):
    """An image's bytes, and what they are."""

    data: bytes
    format: str
    width: int
    height: int
    channels: int


class Mask(Value, frozen=True):
    """A class for each pixel. The pixels are `image` if that is there, and else `file`."""

    file: File | None = None
    image: Image | None = None
    # Each value in it with its class, or with "" to ignore it. Any other is taken for the nearest.
    classes: tuple[tuple[int, str], ...] = ()
    by_colour: bool = False  # whether values are 0xRRGGBB, not grey levels or a palette's indexes
    pixels: tuple[int, ...] = ()  # of each of `classes`, once it is validated


class Cells(Value, frozen=True):
    """Says which of a sample's `extra` are a CSV's cells, which are whatever they look like."""

    keys: tuple[str, ...]
    decimal: str = "."
    thousands: str | None = None
    row: int = 0  # of its list, from 1


class Slot(Value, frozen=True, tag=False, order=True):
    """Where a sample's record is, in the dataset that is appended to."""

    split: str
    part: int
    index: int  # among the part's records
    source_id: int
    is_unchanged: bool = False
    signature: bytes = b""  # its `Signature` as MessagePack, with --duplicates=drop_near


class Entry(Value, frozen=True, tag=False, omit_defaults=True):
    """What a dataset remembers of a sample, to know it again without reading its image."""

    digest: bytes
    origin: int  # a hash of its image's path, or of the image if it has no file
    split: str  # before --split_ratios
    where: str | None
    content: int = 0  # these two are its ticket's, if it had one
    group: int = 0
    slot: Slot | None = None


class Sample(Value, frozen=True):
    """One image with its annotations. The image is `image` if that is there, and else `file`."""

    source: str  # the file that annotates it, relative to the input
    where: str = ""  # its position in `source`, if that describes many
    filename: str = ""
    file: File | None = None
    image: Image | None = None
    splits: tuple[str, ...] = ()
    annotated: bool = True
    label: str | None = None
    labels: tuple[str, ...] | None = None  # where an image may have any number
    coarse_label: str | None = None
    boxes: tuple[Box, ...] = ()
    mask: Mask | None = None
    keypoint_names: tuple[str, ...] = ()
    fractions: bool = False  # whether box edges are fractions of the image, not pixels
    width: float = 0  # of the picture that was annotated; 0 where nothing declares it
    height: float = 0
    original_id: str | None = None
    source_id: int = 0
    group: str = ""  # samples of one group share a split
    extra: dict[str, Any] = {}  # each entry becomes a feature
    findings: tuple[Finding, ...] = ()
    cells: Cells | None = None
    entry: Entry | None = None

    @property
    def fate(self) -> Literal["rejected", "skipped"] | None:
        """Why the sample is not to be written, or None if it is."""
        if not self.findings:
            return None
        actions = {finding.action for finding in self.findings}
        return "skipped" if "skipped" in actions else "rejected" if "rejected" in actions else None

    @property
    def reasons(self) -> list[Finding]:
        """The findings to report. A repair to a sample that is not written is none."""
        fate = self.fate
        return [finding for finding in self.findings if fate in (None, finding.action)]

    @property
    def title(self) -> str:
        """What a message calls the sample."""
        return f"{self.source}, {self.where}" if self.where else self.source

    @property
    def name(self) -> str:
        """What a message calls its image."""
        return self.file.name if self.file else self.title

    @property
    def slot(self) -> Slot | None:
        return self.entry.slot if self.entry else None


class Rows(Value, frozen=True):
    """A run of a table's rows."""

    source: str
    split: str
    first: int  # how many rows of `source` come before
    count: int
    data: bytes  # an Arrow stream
    kinds: tuple[tuple[str, str], ...] = ()  # each column's name with each kind of value in it
    unread: bytes = b""  # in place of `data`: how any worker reads them from their file
    file_column: str | None = None  # that the layout adds

    @property
    def splits(self) -> tuple[str, ...]:
        return (self.split,) if self.split else ()


class Classes(Value, frozen=True):
    """Classes that a file declares, each with the id that it is given there."""

    source: str
    entries: tuple[tuple[int, str], ...]
    of: Literal["boxes", "label", "coarse_label", "segmentation"] = "boxes"


class FileCount(Value, frozen=True):
    """So many of the input's files were used, or were not for one reason."""

    count: int
    unused: str = ""


class Matched(Value, frozen=True):
    """So many samples or objects had a name that a flag gives."""

    option: str
    name: str
    count: int


class Annotation(Value, frozen=True):
    """A sample that has yet to be paired with its image file."""

    sample: Sample
    image_path: str  # as written, or else the annotation file's own
    other_name: str = ""  # a second opinion on the image's name: VOC's <filename>
    other_image: File | None = None  # the image of that name


class SplitLine(Value, frozen=True):
    """One line of a split list."""

    name: str
    split: str
    source: str
    scope: str = ""  # the folder whose samples the list divides


class Awaited(Value, frozen=True):
    """Says that an annotation of this name is first looking for its `other_name`."""

    name: str


# What reading gives, and what a dataset is written from.
Item = Sample | Rows | Classes | FileCount | Matched | Finding
# What meets by file name to become samples. A File is an image.
Unpaired = Annotation | File | SplitLine | Awaited
