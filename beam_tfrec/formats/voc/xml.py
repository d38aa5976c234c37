"""One Pascal VOC annotation file."""

import math
import threading
from contextlib import suppress
from functools import lru_cache
from itertools import repeat
from typing import Any

from lxml import etree

from beam_tfrec import storage
from beam_tfrec.codecs.images import Notes
from beam_tfrec.findings import Rejection
from beam_tfrec.formats.shared import shapes
from beam_tfrec.formats.shared.text import declared_size, malformed, numbers, read_label_file, truth
from beam_tfrec.formats.shared.tree import Tree
from beam_tfrec.model import Box, File
from beam_tfrec.threads import map_ahead

Element = Any
_EDGES = ("xmin", "ymin", "xmax", "ymax")
_ROTATED = ("cx", "cy", "w", "h", "angle")
_TAGS_KEPT = 1024
_FILES_AS_EVIDENCE = 24
_OBJECT_TAGS = ("{*}object", "{*}Object", "{*}OBJECT")


class _Parser(threading.local):
    def __init__(self) -> None:
        self.parser = etree.XMLParser(
            resolve_entities=False,
            no_network=True,
            remove_blank_text=True,
            remove_comments=True,
            remove_pis=True,
            collect_ids=False,
        )


_LOCAL = _Parser()


class _PlainTags(dict[str, str]):
    """A tag without its namespace or capitals. Each is worked out once."""

    def __missing__(self, tag: str) -> str:
        if len(self) > _TAGS_KEPT:
            self.clear()
        self[tag] = plain = tag.rpartition("}")[2].lower()
        return plain


_PLAIN = _PlainTags()


def _children(element: Element) -> dict[str, Element]:
    return {_PLAIN[child.tag]: child for child in element[:]}  # a slice is quicker to go through


def _text(children: dict[str, Element], tag: str) -> str:
    child = children.get(tag)
    return "" if child is None else (child.text or "").strip()


def parse_xml(data: bytes) -> Element:
    """The root element. libxml2 itself refuses deep nesting and huge text."""
    try:
        # Editors leave a blank line before the declaration, which XML forbids.
        root = etree.fromstring(data.lstrip(), _LOCAL.parser)
    except etree.XMLSyntaxError as error:
        if not data.strip():
            raise malformed("The file is empty") from None
        raise malformed(f"The XML is malformed: {error.msg}") from None
    for entity in root.iter(etree.Entity) if b"&" in data else ():
        raise malformed(
            f"Line {entity.sourceline} uses the entity {entity.text}, which is not read"
        )
    if _PLAIN[root.tag] != "annotation":
        if not {"object", "size", "filename"} & _children(root).keys():
            raise Rejection(
                "not_an_annotation", f"Its root is <{_PLAIN[root.tag]}>, not <annotation>"
            )
    return root


def _numbers(bndbox: Element, tags: tuple[str, ...]) -> list[float]:
    texts = {}
    for child in bndbox[:]:
        texts[_PLAIN[child.tag]] = child.text
    try:
        return numbers([*map(texts.get, tags)], tags)
    except Rejection as rejection:
        raise malformed(f"Line {bndbox.sourceline}: {rejection.detail}") from None


def _angle(element: Element) -> float:
    """An object's rotation, which CVAT writes among its <attributes>."""
    for attribute in map(_children, _children(element)["attributes"]):
        if _text(attribute, "name") == "rotation":
            return shapes.degrees(_text(attribute, "value"))
    return 0


def _unrotated(robndbox: Element) -> tuple[list[float], float]:
    """The edges of roLabelImg's box before it is turned, and the angle in degrees."""
    x, y, width, height, radians = _numbers(robndbox, _ROTATED)
    edges = [x - width / 2, y - height / 2, x + width / 2, y + height / 2]
    return edges, shapes.degrees(math.degrees(radians))


def _around_polygon(polygon: Element) -> list[float]:
    """Its points are <x1> and <y1> and so on, or an <x> and a <y> in each <pt>."""
    axes: dict[str, list[str]] = {"x": [], "y": []}
    for child in polygon.iter(etree.Element):
        axes.get(_PLAIN[child.tag].rstrip("0123456789"), []).append(child.text)
    if not 1 < len(axes["x"]) == len(axes["y"]):
        raise malformed(f"Line {polygon.sourceline}: the <polygon> lacks coordinates")
    values = [value for point in zip(*axes.values(), strict=True) for value in point]
    return list(shapes.around_polygon(numbers(values, repeat("a point of the <polygon>"))))


def _outline(element: Element, notes: Notes) -> tuple[list[float], float]:
    """The edges and angle of an object that has no <bndbox>."""
    fields = _children(element)
    if "robndbox" in fields:
        return _unrotated(fields["robndbox"])
    if "polygon" not in fields:
        raise malformed(f"Line {element.sourceline}: the object has no <bndbox>")
    notes.append(("box_from_polygon", f"Line {element.sourceline} has only a <polygon>"))
    return _around_polygon(fields["polygon"]), 0


@lru_cache(maxsize=4096)
def _traits(name: str, difficult: str, truncated: str, pose: str) -> tuple[str, bool, bool, str]:
    view = (pose or "").strip() or "Unspecified"
    return (name or "").strip(), truth(difficult), truth(truncated), view


def boxes(root: Element) -> tuple[tuple[Box, ...], Notes]:
    """The objects, and a note on each repaired one. A <part> has a box too, but is no object."""
    found, notes = [], Notes()
    for element in root.iter(*_OBJECT_TAGS):
        fields, outlines = {}, []  # some tools put several boxes in one object
        for child in element[:]:
            if (tag := _PLAIN[child.tag]) == "bndbox":
                outlines.append(_numbers(child, _EDGES))
            else:
                fields[tag] = child.text
        if not fields and not outlines:
            continue
        get = fields.get
        name, difficult, truncated, view = _traits(
            get("name"), get("difficult"), get("truncated"), get("pose")
        )
        if not name:
            raise malformed(f"Line {element.sourceline}: the object has no <name>")
        if outlines:
            angle = _angle(element) if "attributes" in fields else 0
        else:
            edges, angle = _outline(element, notes)
            outlines = [edges]
        if angle:
            detail = f"Line {element.sourceline}: the box is rotated by {angle:g} degrees"
            notes.append(("box_rotated", detail))
        for xmin, ymin, xmax, ymax in outlines:
            box = Box(name, xmin, ymin, xmax, ymax, difficult, truncated, view)
            found.append(shapes.around_rotated(box, angle) if angle else box)
    return tuple(found), notes


def image_facts(root: Element) -> tuple[str, float, float]:
    """The declared file name, width and height. A size that is no size is 0."""
    fields = _children(root)
    size = _children(fields["size"]) if "size" in fields else {}
    filename = _text(fields, "filename") or _text(fields, "path")
    return filename, *declared_size(_text(size, "width"), _text(size, "height"))


def _class_names(file: File) -> list[str] | None:
    """None unless the file is VOC's."""
    with suppress(Rejection):
        root = parse_xml(read_label_file(file))
        return [box.name for box in boxes(root)[0]]
    return None


def sampled_classes(tree: Tree) -> list[list[str]]:
    """The classes in each of a few XML files that are VOC's, from all over the input."""
    files = tree.files("xml")
    if not files:
        return []
    files = files[:: len(files) // _FILES_AS_EVIDENCE + 1]
    found = map_ahead(_class_names, files, storage.backend(files[0].path).in_flight)
    return [classes for classes in found if classes is not None]
