"""The values that flow through a conversion."""

from typing import Literal

from msgspec import Struct

Action = Literal["rejected", "skipped", "repaired", "noted"]
Task = Literal["detection", "classification", "table"]


class Value(Struct, frozen=True, array_like=True, tag=True, gc=False):
    """An immutable value that is cheap to build and to send between workers."""


class File(Value, frozen=True):
    """A file as a listing shows it."""

    path: str
    name: str  # the path below the folder that was listed
    size: int
    version: str = ""  # changes whenever the content does
    crc32c: int | None = None  # where the listing has it


class Work(Value, frozen=True):
    """A file to parse."""

    file: File


class Finding(Value, frozen=True, order=True):
    """One finding: a line of issues.jsonl."""

    source: str
    code: str
    action: Action
    message: str
    split: str = ""


class Box(Value, frozen=True, tag=False, omit_defaults=True):
    """One object. Edges are as annotated until validation, and fractions of the image after."""

    name: str
    xmin: float
    ymin: float
    xmax: float
    ymax: float
    difficult: bool = False
    truncated: bool = False
    view: str = "Unspecified"
    crowd: bool = False
    area: float | None = None
    mask: bytes = b""  # COCO's JSON until validation, a PNG after


class Image(Value, frozen=True):
    """An image's bytes, and what they are."""

    data: bytes
    format: str
    width: int
    height: int
    channels: int


class Sample(Value, frozen=True):
    """One image with its annotation. It refers to its file until validation loads `image`."""

    source: str  # the file that annotates it, relative to the input
    where: str = ""  # its place in `source`, if that describes many
    filename: str = ""
    file: File | None = None
    image: Image | None = None
    splits: tuple[str, ...] = ()
    annotated: bool = True
    label: str | None = None
    coarse_label: str | None = None
    boxes: tuple[Box, ...] = ()
    fractions: bool = False  # whether box edges are fractions of the image, not pixels
    width: float = 0  # as the annotation declares it; 0 where it does not
    height: float = 0
    original_id: str | None = None
    source_id: int = 0
    findings: tuple[Finding, ...] = ()

    @property
    def fate(self) -> Literal["rejected", "skipped"] | None:
        """Why the sample is not to be written, or None if it is."""
        if not self.findings:
            return None
        actions = {found.action for found in self.findings}
        return "skipped" if "skipped" in actions else "rejected" if "rejected" in actions else None

    @property
    def reasons(self) -> list[Finding]:
        """The findings to report. A repair to a sample that is not written is none."""
        fate = self.fate
        return [found for found in self.findings if fate in (None, found.action)]


class Draft(Value, frozen=True):
    """A sample that has yet to be paired with its image file."""

    sample: Sample
    wants: str  # the image's path as written, or else the annotation file's own
    tag: str = ""  # a second opinion on the image's name: VOC's <filename>
    tagged: File | None = None  # the image that `tag` names, if that is another one


class Listed(Value, frozen=True):
    """One line of a split list."""

    name: str
    split: str
    source: str
    scope: str = ""  # the folder whose samples the list divides


class Classes(Value, frozen=True):
    """Classes that a file declares, each with the id that it is given there."""

    source: str
    entries: tuple[tuple[int, str], ...]
    coarse: bool = False


class Rows(Value, frozen=True):
    """A run of a table's rows."""

    source: str
    split: str
    first: int  # how many rows of `source` come before
    count: int
    data: bytes  # an Arrow stream
    kinds: tuple[tuple[str, str], ...]  # each column's name with each kind of value seen in it

    @property
    def splits(self) -> tuple[str, ...]:
        return (self.split,) if self.split else ()


# A bare File is an image that waits for its annotation.
Item = Work | Sample | Draft | File | Listed | Classes | Rows | Finding
