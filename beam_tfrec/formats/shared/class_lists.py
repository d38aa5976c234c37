"""Files that list a dataset's classes: names, label maps and manifests."""

import json
import re
from collections import Counter
from collections.abc import Iterable
from typing import Any

import yaml
from google.protobuf import text_format

from beam_tfrec import limits
from beam_tfrec.errors import DatasetError
from beam_tfrec.formats.shared import names, text
from beam_tfrec.model import Classes, File, Task

Entries = list[tuple[int, str]]
OWN_LIST = re.compile(
    r"(?i)(_?classes|class_?(names|list)|labels|label_?(map|list|names)|names|synsets"
    r"|predefined_classes)\.txt|.*\.(names|pbtxt)|_darknet\.labels|dataset_meta\.json"
)
_BACKGROUND = ("background", "__background__", "_background_")
_CLASSES_OF: dict[Task, Any] = {"detection": "boxes", "segmentation": "segmentation"}
_CVAT_LINE = re.compile(r"(.*):(\d+,\d+,\d+)?:[^:]*:[^:]*")


def is_background(name: str) -> bool:
    return name.lower() in _BACKGROUND


def number_names(listed: list[str], task: Task) -> Entries:
    """Ids for classes in their order: from 1 for detection, where 0 is the background."""
    listed = [name for name in listed if name != "__ignore__"]  # LabelMe's, whose id is -1
    if task == "detection":
        return list(enumerate(listed[1:] if listed and is_background(listed[0]) else listed, 1))
    if all(re.fullmatch(r"0|[1-9][0-9]{0,6}", name) for name in listed):
        return [(int(name), name) for name in listed]
    return list(enumerate(listed))


def _label_map(content: str) -> Entries:
    """Items of the Object Detection API's label map. Keypoints and other fields are passed over."""
    tokens = text_format.Tokenizer(content.splitlines())
    entries: Entries = []
    item: dict[str, Any] = {}
    depth = 0
    while not tokens.AtEnd():
        key = tokens.token
        if depth == 1 and key in ("id", "name", "display_name"):
            tokens.NextToken()
            tokens.Consume(":")
            item[key] = tokens.ConsumeInteger() if key == "id" else tokens.ConsumeString()
            continue
        depth += (key in ("{", "<")) - (key in ("}", ">"))
        if depth == 0 and key in ("}", ">"):
            name = item.get("name")
            if name is None or name.startswith("/m/"):  # a machine id, as in COCO's label map
                name = item.get("display_name", name)
            if name is None or "id" not in item:
                raise ValueError(f"item {len(entries) + 1} lacks a name or an id")
            entries.append((item["id"], name))
            item = {}
        tokens.NextToken()
    if depth:
        raise ValueError("a brace is never closed")
    return entries


def _check_aliases(source: str, name: str) -> None:
    """An alias repeats all of its anchor, so a few nested ones stand for billions of values."""
    sizes: dict[str | None, int] = {}
    open_anchors: list[tuple[str | None, int]] = []  # each with the count at its start
    count = 0
    for event in yaml.parse(source, yaml.BaseLoader):
        if isinstance(event, yaml.CollectionStartEvent):
            open_anchors.append((event.anchor, count))
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, start = open_anchors.pop()
            sizes[anchor] = count - start
        count += sizes.get(event.anchor, 1) if isinstance(event, yaml.AliasEvent) else 1
        if count > limits.YAML_VALUES:
            raise DatasetError(f"{name} stands for more than {limits.YAML_VALUES:,} values.")


def load_yaml(file: File) -> dict[str, Any]:
    """A YAML mapping whose scalars stay text: a class may be called `no` or `1.10`."""
    try:
        source = text.read_text(file)
        _check_aliases(source, file.name)
        content = yaml.load(source, yaml.BaseLoader)
    except (yaml.YAMLError, RecursionError) as error:
        cause = " ".join(str(error).split()).replace('in "<unicode string>",', "at")
        raise DatasetError(f"{file.name} is not valid YAML: {cause}") from None
    items = content.items() if isinstance(content, dict) else ()
    return {str(key).lower(): value for key, value in items}


def indexed_names(listed: object) -> dict[int, str]:
    """Names by index, from a list or from a map of index to name."""
    pairs = listed.items() if isinstance(listed, dict) else None
    if isinstance(listed, list):
        pairs = dict(enumerate(listed)).items()
    if pairs is None or not all(isinstance(name, str) for _, name in pairs):
        raise ValueError("expected a list of names, or a map from index to name")
    return dict(sorted((int(index), name) for index, name in pairs))


def name_lines(content: str) -> list[str]:
    found = text.lines(content)
    plain = [line for line in found if not line.startswith("# ")]
    cvat = [_CVAT_LINE.fullmatch(line) for line in plain]
    return [match[1] for match in cvat if match] if all(cvat) else plain


def _entries(file: File, task: Task) -> Entries:
    kind = names.suffix(file.name)
    if kind in ("yaml", "yml"):
        return number_names(list(indexed_names(load_yaml(file).get("names")).values()), task)
    content = text.read_text(file)
    if kind == "pbtxt" or re.match(r"\s*item\s*:?\s*\{", content):
        return _label_map(content)
    if kind != "json":
        return number_names(name_lines(content), task)
    listed = json.loads(content)
    if isinstance(listed, dict):
        listed = listed.get("classes", listed.get("categories", listed.get("labels")))
    if isinstance(listed, list) and all(isinstance(item, dict) for item in listed):
        return [(int(item["id"]), str(item["name"])) for item in listed]
    return number_names(list(indexed_names(listed).values()), task)


def checked(source: str, entries: Iterable[tuple[int, str]], task: Task = "detection") -> Classes:
    """The classes, unless an id or a name stands twice."""
    listed = tuple(entries)
    if not listed:
        raise DatasetError(f"{source} lists no class.")
    for column, what in ((0, "id"), (1, "class")):
        [(value, count)] = Counter(entry[column] for entry in listed).most_common(1)
        if count > 1:
            raise DatasetError(f"{source} lists the {what} {value!r} {count} times.")
    for id, name in listed:
        if not 0 <= id <= limits.CLASS_ID:
            raise DatasetError(
                f"{source} gives {name!r} the id {id}; ids go from 0 to {limits.CLASS_ID:,}."
            )
    return Classes(source, listed, _CLASSES_OF.get(task, "label"))


def read_classes(file: File, task: Task) -> Classes:
    try:
        return checked(file.name, _entries(file, task), task)
    except (ValueError, KeyError, TypeError, RecursionError, text_format.ParseError) as error:
        raise DatasetError(f"{file.name} is not a list of classes: {error}.") from None
