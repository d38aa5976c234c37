"""Which of a dataset's JSON files hold its instances."""

import json
import re
from typing import Literal

from beam_tfrec import storage
from beam_tfrec.formats.shared import index_files, names
from beam_tfrec.model import File
from beam_tfrec.splits import split_of_file, written_split

Content = Literal["boxes", "captions", "panoptic segmentation", "no boxes", "only images"]
_INSTANCES = re.compile(r"(?i)instances_?(.*)\.json")
_OTHER_TASKS = re.compile(r"(?i)(person_keypoints|stuff|image_info)_")
_KEY = re.compile(r'"(\w+)"\s*:')
_LIST = re.compile(r'"(images|annotations|categories)"\s*:\s*\[')
_OTHER_JSON = re.compile(r'(?s)\[|\{(?!.*"images"\s*:\s*\[)')
_PIECE = 1 << 16


def _excerpt(file: File) -> str:
    """Its start, middle and end, since its three lists come in any order."""
    if file.size <= 3 * _PIECE:
        data = storage.read(file)
    else:
        starts = (0, file.size // 8 * 4, (file.size - _PIECE) // 4 * 4)  # whole characters
        data = b"".join(storage.read(file, start, _PIECE) for start in starts)
    return data.decode(json.detect_encoding(data), "replace").lstrip()


def content_of(file: File) -> Content | None:
    """None unless the file is COCO's."""
    excerpt = _excerpt(file)
    keys = set(_KEY.findall(excerpt))
    if not excerpt.startswith("{") or not _LIST.search(excerpt):
        return None
    if "image_id" not in keys and "caption" not in keys:
        return "only images" if "images" in keys and keys & {"file_name", "coco_url"} else None
    if "segments_info" in keys:
        return "panoptic segmentation"
    if keys & {"bbox", "segmentation", "keypoints"}:
        return "boxes"
    return "captions" if "caption" in keys else "no boxes"


def is_damaged(file: File, *, is_given: bool) -> bool:
    """Whether a file that is not COCO's is named as a part of the dataset, which then lacks it."""
    name = names.base_name(file.name)
    if _INSTANCES.fullmatch(name) or name.lower().endswith(".coco.json"):
        return True
    return bool(is_given or split_of_file(file.name)) and not _OTHER_JSON.match(_excerpt(file))


def preferred(files: list[str]) -> list[str]:
    """COCO's other tasks annotate the images of instances_*.json again."""
    instances = [x for x in files if _INSTANCES.fullmatch(names.base_name(x))]
    likely = [x for x in files if not _OTHER_TASKS.match(names.base_name(x))]
    if instances:
        taken = set(map(split_of_file, instances))
        new = (x for x in likely if None not in taken and split_of_file(x) not in {None, *taken})
        return sorted((*instances, *new))
    return likely or [x for x in files if "keypoints" in names.base_name(x)] or files


def splits_of(files: list[str]) -> dict[str, str]:
    """Among several files, what follows `instances_` is a split's name, whatever it is."""
    matches = {x: _INSTANCES.fullmatch(names.base_name(x)) for x in files if len(files) > 1}
    named = {
        x: split for x, match in matches.items() if match and (split := written_split(match[1]))
    }
    return named | index_files.splits_of(files)
