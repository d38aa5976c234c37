"""Every option, declared once. Flags, Python arguments, docs and template metadata follow."""

import dataclasses
import math
import os
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from difflib import get_close_matches
from typing import Any

from beam_tfrec import limits
from beam_tfrec.errors import UsageError
from beam_tfrec.model import Task
from beam_tfrec.splits import canonical_split

TASKS: dict[str, Task] = {
    "voc": "detection",
    "coco": "detection",
    "yolo": "detection",
    "csv_boxes": "detection",
    "classification": "classification",
    "cifar": "classification",
    "mnist": "classification",
    "table": "table",
}
_ALL = tuple(TASKS)
_IMAGES = tuple(name for name in TASKS if name != "table")
_IMAGE_FILES = tuple(name for name in _IMAGES if name not in ("cifar", "mnist"))
PATH_OPTIONS = ("input", "annotations", "images", "classes", "output")
BOX_COLUMNS = (
    *("filename", "class", "xmin", "ymin", "xmax", "ymax", "width", "height"),
    *("xcenter", "ycenter", "box_width", "box_height", "bbox", "bbox_xywh"),
    *("difficult", "truncated", "is_crowd", "split"),
)


def whole_path(path: str | os.PathLike[str]) -> str:
    """A path that means the same to every worker."""
    text = os.fspath(path).removeprefix("file://")
    if "://" in text:
        return text.rstrip("/")
    return os.path.abspath(os.path.expanduser(text)).replace(os.sep, "/")


def _one_of(*choices: str) -> Callable[[str], str]:
    def parse(text: str) -> str:
        if text.lower() not in choices:
            raise ValueError(f"expected one of {', '.join(choices)}")
        return text.lower()

    return parse


def boolean(text: str) -> bool:
    return _one_of("true", "false")(text) == "true"


def _integer(low: int, high: int) -> Callable[[str], int]:
    def parse(text: str) -> int:
        if not re.fullmatch(r"-?\d{1,20}", text) or not low <= int(text) <= high:
            raise ValueError(f"expected a whole number from {low} to {high}")
        return int(text)

    return parse


def _pairs(text: str) -> dict[str, str]:
    pairs = [[side.strip() for side in pair.rsplit("=", 1)] for pair in text.split(",")]
    if not all(len(pair) == 2 and all(pair) for pair in pairs):
        raise ValueError("expected NAME=VALUE pairs with commas between them")
    if len({name for name, _ in pairs}) < len(pairs):
        raise ValueError("a name is given twice")
    return {pair[0]: pair[1] for pair in pairs}


def _splits(text: str) -> tuple[str, ...]:
    names = [name.strip() for name in text.split(",")]
    if not all(re.fullmatch(r"\w+", name) and name.lower() != "all" for name in names):
        raise ValueError("a split's name is letters, digits and _, and never 'all'")
    return tuple(sorted({canonical_split(name) for name in names}))


def _ratios(text: str) -> dict[str, float]:
    ratios = {_splits(name)[0]: float(share) for name, share in _pairs(text).items()}
    if min(ratios.values()) <= 0 or not math.isclose(sum(ratios.values()), 1, abs_tol=1e-6):
        raise ValueError("the shares must be above 0 and add up to 1")
    return dict(sorted(ratios.items()))


def _allowance(text: str) -> str:
    if not re.fullmatch(r"\d+|(100|\d\d?(\.\d+)?)%", text):
        raise ValueError("expected a count such as 10, or a percentage such as 5%")
    return text


def _resize(text: str) -> tuple[int, ...]:
    if not re.fullmatch(r"[1-9]\d*([x,][1-9]\d*)?", text.lower()):
        raise ValueError("expected the shorter side, such as 256, or WxH, such as 640x480")
    sides = tuple(map(int, re.findall(r"\d+", text)))
    if sides[0] * sides[-1] > limits.IMAGE_PIXELS:
        raise ValueError(f"an image may have {limits.IMAGE_PIXELS:,} pixels at most")
    return sides


def _pattern(text: str) -> str:
    try:
        if not re.compile(text).groups:
            raise ValueError(r"put the label in a group, as in ^(\w+)_")
    except re.error as error:
        raise ValueError(f"not a regular expression ({error})") from None
    return text


def _columns(text: str) -> dict[str, str]:
    return {_one_of(*BOX_COLUMNS)(role): name for role, name in _pairs(text).items()}


def _schema(text: str) -> dict[str, str]:
    parse = _one_of("int64", "float", "bytes")
    return {name: parse(kind) for name, kind in _pairs(text).items()}


def _option(
    default: Any,
    parse: Callable[[str], Any],
    value: str,
    help: str,
    formats: tuple[str, ...] = _ALL,
    *,
    setting: bool = True,
) -> Any:
    """`setting` marks the options that shape the dataset, and so stand in its manifest."""
    metadata = {"parse": parse, "value": value, "help": help, "formats": formats}
    return dataclasses.field(default=default, metadata={**metadata, "setting": setting})


@dataclass(frozen=True)
class Options:
    """What to convert, and how."""

    format: str
    # fmt: off
    input: str | None = _option(
        None, whole_path, "PATH", "The dataset's folder or file.", setting=False)
    annotations: str | None = _option(
        None, whole_path, "GLOB", "Annotation files or their folder, with or without --input.",
        _IMAGE_FILES, setting=False)
    images: str | None = _option(
        None, whole_path, "GLOB", "Image files or their folder, with or without --input.",
        _IMAGE_FILES, setting=False)
    output: str | None = _option(
        None, whole_path, "FOLDER", "The output folder, local or gs://.", setting=False)
    classes: str | None = _option(
        None, whole_path, "FILE", "A names file, a .pbtxt label map or an earlier manifest.json.",
        _IMAGES, setting=False)
    drop_unlisted_classes: bool = _option(
        False, boolean, "", "Keep only the classes in --classes.", _IMAGES)
    splits: tuple[str, ...] | None = _option(
        None, _splits, "A,B", "The splits to convert. Default: all that the dataset defines.")
    split_ratios: Mapping[str, float] | None = _option(
        None, _ratios, "A=X,B=Y", "Divide train by content, as in train=0.8,val=0.2.")
    num_shards: int | None = _option(
        None, _integer(1, 99_999), "N", "Shards a split, at most. Default: near 128 MB each.")
    seed: int = _option(0, _integer(-(2**63), 2**63 - 1), "N", "Seeds the shuffle.")
    split_seed: int = _option(0, _integer(-(2**63), 2**63 - 1), "N", "Seeds --split_ratios.")
    image_check: str = _option(
        "decode", _one_of("decode", "header"), "decode|header",
        "Prove that each image decodes, or read only its header.", _IMAGE_FILES)
    max_rejected: str | None = _option(
        None, _allowance, "N|N%", "Rejections allowed a split. Default: 1%, and at least one.",
        setting=False)
    check_only: bool = _option(
        False, boolean, "", "Check everything and write the report, but no shard.", setting=False)
    overwrite: bool = _option(
        False, boolean, "", "Replace a different dataset in --output.", setting=False)
    resize: tuple[int, ...] | None = _option(
        None, _resize, "N|WxH", "Resize to this shorter side, or to exactly this size.", _IMAGES)
    image_encoding: str = _option(
        "original", _one_of("original", "jpeg", "png", "raw", "int64"), "KIND",
        "original, jpeg, png, raw (uint8 pixels) or int64.", _IMAGES)
    channels: int | None = _option(
        None, lambda text: int(_one_of("1", "3")(text)), "1|3", "Store grey or RGB.", _IMAGES)
    jpeg_quality: int = _option(
        95, _integer(1, 100), "N", "The quality of JPEGs that are encoded again.", _IMAGES)
    compression: str = _option(
        "none", _one_of("none", "gzip"), "none|gzip", "How shards are compressed.")
    rename_keys: Mapping[str, str] | None = _option(
        None, _pairs, "OLD=NEW,...", "Rename keys, as in image/encoded=img_raw.")
    masks: bool = _option(False, boolean, "", "Write one PNG mask an object.", ("coco",))
    columns: Mapping[str, str] | None = _option(
        None, _columns, "ROLE=NAME,...", "Name the columns, as in class=cell_type.", ("csv_boxes",))
    label_pattern: str | None = _option(
        None, _pattern, "REGEX", "The first group of its match in a file's name is the label.",
        ("classification",))
    schema: Mapping[str, str] | None = _option(
        None, _schema, "COLUMN=TYPE,...", "Set columns to int64, float or bytes.", ("table",))
    # fmt: on

    @property
    def task(self) -> Task:
        return TASKS[self.format]

    @property
    def source(self) -> str:
        """Where the bulk of the input lies."""
        return self.images or self.input or self.annotations or ""

    @property
    def folder(self) -> str:
        """The output folder, for the steps that cannot run without one."""
        if self.output is None:
            raise UsageError("--output is required.")
        return self.output

    def paths(self) -> list[tuple[str, str]]:
        """Each path that is given, with its option's name."""
        return [(name, path) for name in PATH_OPTIONS if (path := getattr(self, name))]

    def settings(self) -> dict[str, Any]:
        """The options that shape the dataset."""
        shaping = (field.name for field in declared(self.format) if field.metadata["setting"])
        values = {name: getattr(self, name) for name in shaping}
        listed = {name: list(value) for name, value in values.items() if isinstance(value, tuple)}
        return {"format": self.format} | values | listed


def declared(format: str | None = None) -> list[dataclasses.Field[Any]]:
    """The options of one format, or of all."""
    fields = [field for field in dataclasses.fields(Options) if field.metadata]
    return [field for field in fields if format is None or format in field.metadata["formats"]]


def _as_text(value: object) -> str:
    if isinstance(value, Mapping):
        return ",".join(f"{name}={item}" for name, item in value.items())
    if isinstance(value, list | tuple):
        return ",".join(map(str, value))
    return str(value)


def parse_options(format: str, values: Mapping[str, object]) -> Options:
    """Check options given as text or as Python values. None leaves an option at its default."""
    if format not in TASKS:
        raise UsageError(f"Unknown format {format!r}: expected one of {', '.join(TASKS)}.")
    parsers = {field.name: field.metadata["parse"] for field in declared(format)}
    parsed = {}
    for name, value in values.items():
        if name not in parsers:
            hint = "".join(f" Did you mean --{x}?" for x in get_close_matches(name, parsers, 1))
            raise UsageError(f"--{name} is not an option of {format}.{hint}")
        if value is None:
            continue
        text = _as_text(value)
        try:
            if not text:
                raise ValueError("the value is empty")
            parsed[name] = parsers[name](text)
        except ValueError as error:
            raise UsageError(f"--{name}={text}: {error}.") from None
    options = Options(format, **parsed)
    if options.drop_unlisted_classes and not options.classes:
        raise UsageError("--drop_unlisted_classes needs --classes, the list of those to keep.")
    return options
