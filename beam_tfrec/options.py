"""Every option, declared once. Flags, Python arguments, docs and template metadata follow."""

import dataclasses
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from typing import Any, Literal

from beam_tfrec import parsers
from beam_tfrec.errors import UsageError
from beam_tfrec.findings import KINDS
from beam_tfrec.model import Sample

_BOXES = ("voc", "coco", "yolo", "csv_boxes", "labelme", "cvat")
_IMAGE_FILES = (*_BOXES, "classification", "segmentation", "images")
_IMAGES = (*_IMAGE_FILES, "cifar", "mnist", "huggingface", "webdataset", "tfrecord")
FORMATS = (*_IMAGES, "table")
REPEATABLE = ("input", "exclude")
PATH_OPTIONS = ("input", "annotations", "images", "classes", "layout", "output")


def _option(
    default: Any,
    parse: Callable[[str], Any],
    value: str,
    help: str,
    formats: tuple[str, ...] = FORMATS,
    *,
    kind: Literal["setting", "answer", "run"] = "setting",
) -> Any:
    """A setting shapes the dataset and is in its manifest; an answer chooses among layouts."""
    metadata = {"parse": parse, "value": value, "help": help, "formats": formats, "kind": kind}
    return dataclasses.field(default=default, metadata=metadata)


Step = Callable[[Sample], Sample | None]


@dataclass(frozen=True)
class Options:
    """What to convert, and how."""

    format: str | None = None  # None: recognise it
    steps: tuple[Step, ...] = ()
    # fmt: off
    input: tuple[str, ...] = _option(
        (), parsers.whole_paths, "PATH",
        "The dataset's folder or file. Repeat it to merge several.", kind="run")
    annotations: str | None = _option(
        None, parsers.whole_path, "GLOB",
        "Annotation files or their folder, with or without --input.",
        _IMAGES, kind="run")
    images: str | None = _option(
        None, parsers.whole_path, "GLOB", "Image files or their folder, with or without --input.",
        _IMAGE_FILES, kind="run")
    output: str | None = _option(
        None, parsers.whole_path, "FOLDER", "The output folder: local, gs:// or s3://.", kind="run")
    layout: str | None = _option(
        None, parsers.whole_path, "FILE",
        "Read the input as this layout.json says, and guess nothing.",
        kind="run")
    classes: str | None = _option(
        None, parsers.whole_path, "FILE",
        "A names file, a .pbtxt label map or an earlier manifest.json.",
        _IMAGES, kind="run")
    drop_unlisted_classes: bool = _option(
        False, parsers.boolean, "", "Keep only the classes in --classes.", _IMAGES)
    splits: tuple[str, ...] | None = _option(
        None, parsers.split_names, "A,B",
        "The splits to convert. Default: all that the dataset defines.")
    split_ratios: Mapping[str, float] | None = _option(
        None, parsers.split_ratios, "A=X,B=Y", "Divide train by content, as in train=0.8,val=0.2.")
    resplit: bool = _option(False, parsers.boolean, "", "Pool all splits before --split_ratios.")
    group_by: str | None = _option(
        None, str, "REGEX|COLUMN",
        "Samples that agree in its first group, or in the column, share a split.")
    stratify: bool = _option(False, parsers.boolean, "", "Divide each class in the --split_ratios.")
    duplicates: str = _option(
        "keep", parsers.one_of("keep", "drop", "drop_near"), "keep|drop|drop_near",
        "Keep one copy of an image or row: that in test, else in val.")
    limit: int | None = _option(
        None, parsers.integer(1, 10**9), "N", "Keep a seeded choice of so many samples a split.")
    exclude: tuple[str, ...] = _option(
        (), parsers.distinct, "GLOB",
        "Leave out images, or tables, by name or path. It may be repeated.")
    rename_classes: Mapping[str, str] | None = _option(
        None, parsers.name_pairs, "OLD=NEW,...", "Rename or merge classes.", _IMAGES)
    drop_objects: tuple[str, ...] = _option(
        (), parsers.some_of("difficult", "truncated", "crowd"), "KIND,...",
        "Leave out objects that are difficult, truncated or crowd.",
        (*_BOXES, "huggingface", "tfrecord"))
    fail_on: tuple[str, ...] = _option(
        (), parsers.some_of(*KINDS), "CODE,...", "Publish nothing if there is such a finding.",
        kind="run")
    num_shards: int | None = _option(
        None, parsers.integer(1, 99_999), "N",
        "Shards a split, at most. Default: near 128 MB each.")
    seed: int = _option(0, parsers.integer(-(2**63), 2**63 - 1), "N", "Seeds the shuffle.")
    split_seed: int = _option(0, parsers.integer(-(2**63), 2**63 - 1), "N", "Seeds --split_ratios.")
    image_check: str = _option(
        "decode", parsers.one_of("decode", "header"), "decode|header",
        "Prove that each image decodes, or read only its header.", _IMAGE_FILES)
    max_rejected: str | None = _option(
        None, parsers.allowance, "N|N%",
        "Rejections allowed a split. Default: 1%, and at least one.",
        kind="run")
    check_only: bool = _option(
        False, parsers.boolean, "", "Check everything and write the report, but no shard.",
        kind="run")
    overwrite: bool = _option(
        False, parsers.boolean, "", "Replace a different dataset in --output.", kind="run")
    append: bool = _option(
        False, parsers.boolean, "", "Bring the dataset in --output up to date, and move no record.",
        kind="run")
    max_removed: str | None = _option(
        None, parsers.allowance, "N|N%",
        "Records that --append may remove from a split. Default: half.",
        kind="run")
    resize: tuple[int, ...] | None = _option(
        None, parsers.resize, "N|WxH", "Resize to this shorter side, or to exactly this size.",
        _IMAGES)
    image_encoding: str = _option(
        "original", parsers.one_of("original", "jpeg", "png", "raw", "int64"), "KIND",
        "original, jpeg, png, raw (uint8 pixels) or int64.", _IMAGES)
    channels: int | None = _option(
        None, lambda text: int(parsers.one_of("1", "3")(text)), "1|3", "Store grey or RGB.",
        _IMAGES)
    jpeg_quality: int = _option(
        95, parsers.integer(1, 100), "N", "The quality of JPEGs that are encoded again.", _IMAGES)
    compression: str = _option(
        "none", parsers.one_of("none", "gzip"), "none|gzip", "How shards are compressed.")
    rename_keys: Mapping[str, str] | None = _option(
        None, parsers.name_pairs, "OLD=NEW,...", "Rename keys, as in image/encoded=img_raw.")
    masks: bool = _option(False, parsers.boolean, "", "Write one PNG mask an object.",
        ("voc", "coco", "yolo", "labelme", "cvat"))
    multi_label: bool = _option(
        False, parsers.boolean, "", "Write a list of labels for each image.",
        ("classification", "labelme", "cvat", "huggingface", "tfrecord"))
    keep_columns: tuple[str, ...] | None = _option(
        None, parsers.globs, "A,B|all", "Other columns of a list, to write as features.",
        ("classification", "images", "huggingface", "webdataset", "tfrecord"))
    schema: Mapping[str, str] | None = _option(
        None, parsers.schema, "COLUMN=TYPE,...", "Set columns to int64, float or bytes.")
    split_of: Mapping[str, str] | None = _option(
        None, parsers.split_of, "PATH=SPLIT,...",
        "The split of each file or folder, as in dev.csv=val.",
        (*_IMAGE_FILES, "table", "huggingface", "tfrecord"), kind="answer")
    columns: Mapping[str, str] | None = _option(
        None, parsers.columns, "ROLE=NAME,...", "Name the columns, as in class=cell_type.",
        ("csv_boxes",), kind="answer")
    box_units: str | None = _option(
        None, parsers.one_of("pixels", "fractions"), "pixels|fractions",
        "What boxes are measured in.",
        ("coco", "yolo", "csv_boxes", "huggingface"), kind="answer")
    row_shape: str | None = _option(
        None, parsers.one_of("center", "corners", "polygon", "pose"), "KIND",
        "What follows a row's class: center (and size), corners, polygon or pose.", ("yolo",),
        kind="answer")
    unlabelled: str | None = _option(
        None, parsers.one_of("background", "skip"), "background|skip",
        "What becomes of an image with no label file.", ("yolo",), kind="answer")
    class_folders: str | None = _option(
        None, str, "GLOB,...",
        "The folders that are classes, below the input, as in data/*/* or cat,dog.",
        ("classification",), kind="answer")
    label_pattern: str | None = _option(
        None, parsers.pattern, "REGEX",
        "The first group of its match in a file's name is the label.",
        ("classification",), kind="answer")
    label_column: str | None = _option(
        None, str, "NAME", "The column that holds the label, or its number from 1.",
        ("classification", "huggingface", "table", "tfrecord", "webdataset"), kind="answer")
    mask_values: str | None = _option(
        None, parsers.one_of("ids", "colours", "binary", "inverted"),
        "ids|colours|binary|inverted",
        "Whether masks hold class ids, a colour a class, one class on black, or one on white.",
        ("segmentation", "huggingface", "webdataset"), kind="answer")
    unlisted_values: str | None = _option(
        None, parsers.one_of("ignore", "nearest"), "ignore|nearest",
        "What becomes of a mask's pixels whose value no class has.",
        ("segmentation", "huggingface", "webdataset"), kind="answer")
    image_column: str | None = _option(
        None, str, "NAME", "The column or key that holds the image, where several do.",
        ("huggingface", "tfrecord", "webdataset"), kind="answer")
    box_order: str | None = _option(
        None, parsers.one_of("xywh", "xyxy", "center_xywh", "yxyx"), "ORDER",
        "What a box's numbers are: xywh, xyxy, center_xywh or yxyx.", ("huggingface",),
        kind="answer")
    tables: tuple[str, ...] | None = _option(
        None, parsers.globs, "GLOB,...", "The files or folders to read, below the input.",
        ("table",),
        kind="answer")
    combine: str | None = _option(
        None, parsers.one_of("stack", "join"), "stack|join",
        "Put a split's different tables one below another, or side by side.", ("table",),
        kind="answer")
    file_column: str | None = _option(
        None, str, "NAME", "Add a column that holds the name of each row's file.", ("table",))
    separator: str | None = _option(
        None, parsers.separator, "MARK", "What lies between cells: a character, tab or space.",
        ("table",),
        kind="answer")
    quoting: str | None = _option(
        None, parsers.one_of("csv", "none"), "csv|none", "Whether quotation marks enclose cells.",
        ("table",), kind="answer")
    header: str | Mapping[str, str] | None = _option(
        None, parsers.for_files(parsers.header), "N|none",
        "The line that names the columns; or 1-2; or for some files, as in a.csv=3.",
        ("table",), kind="answer")
    first_row: str | Mapping[str, str] | None = _option(
        None, parsers.for_files(parsers.integer(1, 9999)), "N",
        "The line of the first row, if not under the heading; or as in a.csv=3.",
        ("table",), kind="answer")
    empty_rows: str | None = _option(
        None, parsers.one_of("skip", "keep"), "skip|keep", "What becomes of a row with no values.",
        ("table",), kind="answer")
    footer: str | None = _option(
        None, parsers.one_of("skip", "skip_totals", "keep"), "skip|skip_totals|keep",
        "What becomes of totals and notes under a table.", ("table",), kind="answer")
    thousands: str | None = _option(
        None, parsers.one_of(".", ",", "none"), "MARK|none",
        "The mark in 1,250. Default: the one that --decimal is not.",
        ("classification", "images", "table"), kind="answer")
    decimal: str | None = _option(
        None, parsers.one_of(".", ","), "MARK", "The decimal mark: . or ,",
        ("csv_boxes", "classification", "images", "table"), kind="answer")
    # fmt: on

    @property
    def folder(self) -> str:
        """The output folder, for the steps that cannot run without one."""
        if self.output is None:
            raise UsageError("--output is required.")
        return self.output

    def paths(self) -> list[tuple[str, str]]:
        """Each path that is given, with its option's name."""
        others = [(x, getattr(self, x)) for x in PATH_OPTIONS if x != "input" and getattr(self, x)]
        return [("input", path) for path in self.input] + others

    def _given(self) -> list[dataclasses.Field[Any]]:
        return [field for field in declared() if getattr(self, field.name) != field.default]

    def possible_formats(self) -> list[str]:
        """A flag such as --label_column tells the format of a lone input."""
        given = self._given() if len(self.input) < 2 else []
        return [x for x in FORMATS if all(x in field.metadata["formats"] for field in given)]

    def refuse_unused(self, formats: Sequence[str]) -> None:
        for field in self._given():
            if set(formats).isdisjoint(field.metadata["formats"]):
                raise UsageError(f"--{field.name} is not an option of {' or '.join(formats)}.")

    def answers(self, format: str) -> dict[str, str]:
        """The flags that choose among this format's layouts, as text."""
        given = (x for x in self._given() if x.metadata["kind"] == "answer")
        own = (field.name for field in given if format in field.metadata["formats"])
        return {name: _as_text(getattr(self, name)) for name in own}

    def without_answers(self) -> "Options":
        answers: dict[str, Any] = {
            x.name: None for x in declared() if x.metadata["kind"] == "answer"
        }
        return dataclasses.replace(self, **answers)

    def settings(self, formats: Sequence[str]) -> dict[str, Any]:
        """The options that shape a dataset of these formats."""
        own = [x for format in formats for x in declared(format)] or declared()
        values = {x.name: getattr(self, x.name) for x in own if x.metadata["kind"] == "setting"}
        return {name: list(x) if isinstance(x, tuple) else x for name, x in values.items()}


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


def _parsed(name: str, value: Any, parse: Callable[[Any], Any]) -> Any:
    text = _as_text(value)
    is_collection = parse in parsers.OF_COLLECTIONS and isinstance(value, Mapping | list | tuple)
    try:
        if not text:
            raise ValueError("the value is empty")
        return parse(value if is_collection else text)
    except (ValueError, TypeError) as error:
        raise UsageError(f"--{name}={text}: {error}.") from None


def _steps(steps: Any) -> tuple[Step, ...]:
    listed = tuple(steps) if isinstance(steps, list | tuple) else (steps,)
    if not all(map(callable, listed)):
        raise UsageError("steps has to be a list of functions, each of which takes a Sample.")
    return listed


def parse_options(format: str | None, values: Mapping[str, object]) -> Options:
    """Check options given as text or as Python values. None leaves an option at its default."""
    if format is not None and format not in FORMATS:
        raise UsageError(f"Unknown format {format!r}: expected one of {', '.join(FORMATS)}.")
    parse = {field.name: field.metadata["parse"] for field in declared(format)}
    parsed: dict[str, Any] = {}
    for name, value in values.items():
        if name not in parse and name != "steps":
            hint = "".join(f" Did you mean --{x}?" for x in get_close_matches(name, parse, 1))
            raise UsageError(f"--{name} is not an option of {format or 'any format'}.{hint}")
        if value is not None:
            parsed[name] = _steps(value) if name == "steps" else _parsed(name, value, parse[name])
    options = Options(format, **parsed)
    if options.drop_unlisted_classes and not options.classes:
        raise UsageError("--drop_unlisted_classes needs --classes, the list of those to keep.")
    for name in ("resplit", "group_by", "stratify"):
        if getattr(options, name) and not options.split_ratios:
            raise UsageError(f"--{name} needs --split_ratios, as in train=0.8,val=0.2.")
    if options.append and options.overwrite:
        raise UsageError("Give --append to keep the old records or --overwrite not to; not both.")
    if options.append and options.limit:
        raise UsageError("--limit chooses anew among all samples, so it cannot go with --append.")
    if options.max_removed and not options.append:
        raise UsageError("--max_removed needs --append.")
    if len(options.input) > 1 and (options.annotations or options.images):
        raise UsageError("--annotations and --images are for one --input, and several are given.")
    return options
