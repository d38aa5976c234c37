"""From the shapes that someone drew in a labelling tool to objects."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from string import digits
from typing import NamedTuple

from msgspec.structs import replace

from beam_tfrec.features.keypoints import UNLABELLED
from beam_tfrec.features.strokes import Stroke, segmentation
from beam_tfrec.findings import flag
from beam_tfrec.formats.shared import shapes
from beam_tfrec.model import Box, Sample

Point = tuple[float, float, int]  # x, y and visibility
_ELLIPSE_CORNERS = 128
_SLACK = 0.1  # of a box's longer side: the tip of a nose or a tail is often drawn just outside


class Figure(NamedTuple):
    """One shape. Those of one label and group are one object, and one with no edges is none."""

    label: str
    group: str  # empty where it has none
    edges: shapes.Edges | None = None
    stroke: Stroke | None = None
    keypoints: Mapping[str, Point] = {}
    is_hole: bool = False  # it only covers what was drawn before


def turned(points: Sequence[float], degrees: float) -> list[float]:
    """The points, turned clockwise about the centre of their box."""
    xmin, ymin, xmax, ymax = shapes.around_polygon(points)
    centre, angle = complex(xmin + xmax, ymin + ymax) / 2, math.radians(degrees)
    turn = complex(math.cos(angle), math.sin(angle))
    moved = (centre + (x - centre) * turn for x in map(complex, points[::2], points[1::2]))
    return [value for point in moved for value in (point.real, point.imag)]


def rectangle(xmin: float, ymin: float, xmax: float, ymax: float) -> list[float]:
    return [xmin, ymin, xmax, ymin, xmax, ymax, xmin, ymax]


def ellipse(x: float, y: float, across: float, down: float) -> list[float]:
    """A polygon, given the centre and the radii."""
    angles = (math.tau * step / _ELLIPSE_CORNERS for step in range(_ELLIPSE_CORNERS))
    return [value for a in angles for value in (x + across * math.cos(a), y + down * math.sin(a))]


def of_points(figure: Figure, points: Sequence[Point]) -> Figure:
    """One point is called by its label, and those of a set are numbered too."""
    numbered = {f"{figure.label}_{n}": point for n, point in enumerate(points)}
    return figure._replace(keypoints={figure.label: points[0]} if len(points) == 1 else numbered)


def _around(label: str, keypoints: Mapping[str, Point]) -> Figure:
    """With half a pixel to spare, so that even one point has a box."""
    xmin, ymin, xmax, ymax = shapes.around_polygon([x for y in keypoints.values() for x in y[:2]])
    edges = max(xmin - 0.5, 0), max(ymin - 0.5, 0), xmax + 0.5, ymax + 0.5
    return Figure(label, "", edges, keypoints=keypoints)


def as_poses(points: Iterable[Figure]) -> Iterator[Figure]:
    """Those of each group as one object. A name that repeats starts another."""
    groups: dict[str, list[dict[str, Point]]] = defaultdict(lambda: [{}])
    for figure in points:
        poses = groups[figure.group]
        if not poses[-1].keys().isdisjoint(figure.keypoints):
            poses.append({})
        poses[-1].update(figure.keypoints)
    return (_around("object", pose) for poses in groups.values() for pose in poses)


def as_dots(points: Iterable[Figure]) -> Iterator[Figure]:
    """Each as an object of its label."""
    return (_around(x.label, {"point": point}) for x in points for point in x.keypoints.values())


def _overlap(one: shapes.Edges, other: shapes.Edges, margin: float = 0) -> bool:
    gaps = one[0] - other[2], one[1] - other[3], other[0] - one[2], other[1] - one[3]
    return max(gaps) <= margin


class _Object(NamedTuple):
    label: str
    group: str
    edges: shapes.Edges
    parts: list[int]  # the numbers of its figures
    keypoints: dict[str, Point]


def _objects(figures: Sequence[Figure]) -> Iterator[_Object]:
    groups = defaultdict(list)
    for number, figure in enumerate(figures):
        if figure.edges and not figure.is_hole:
            groups[figure.label, figure.group or number].append(number)
    for parts in groups.values():
        own = [figures[number] for number in parts]
        edges = shapes.around_polygon([edge for x in own for edge in x.edges or ()])
        keypoints = {name: point for x in own for name, point in x.keypoints.items()}
        yield _Object(own[0].label, own[0].group, edges, parts, keypoints)


def _owner(figure: Figure, objects: list[_Object]) -> int | None:
    """The one object of a point's group, or else the one whose box holds it, or nearly does."""
    if not figure.keypoints:
        return None
    x, y, _ = next(iter(figure.keypoints.values()))
    grouped = [n for n, one in enumerate(objects) if figure.group and one.group == figure.group]
    if len(grouped) == 1:
        return grouped[0]
    for slack in (0, _SLACK):
        boxes = ((n, objects[n].edges) for n in grouped or range(len(objects)))
        near = [
            n
            for n, box in boxes
            if _overlap(box, (x, y, x, y), slack * max(box[2] - box[0], box[3] - box[1]))
        ]
        if near:
            return near[0] if len(near) == 1 else None
    return None


def _give_points(sample: Sample, figures: Sequence[Figure], objects: list[_Object]) -> Sample:
    """Each lone point becomes a keypoint of its object, unless that has several of its name."""
    lone = [(x, _owner(x, objects)) for x in figures if not x.edges and not x.is_hole]
    claims = Counter((figure.label, owner) for figure, owner in lone)
    dropped: Counter[str] = Counter()
    for figure, owner in lone:
        if owner is None or claims[figure.label, owner] > 1:
            dropped[figure.label] += 1
        else:
            objects[owner].keypoints.update(figure.keypoints)
    for label, count in dropped.items():
        detail = f"A shape of {label!r} has no area and is no object's keypoint ({count:,} in all)"
        sample = flag(sample, "shape_dropped", detail)
    return sample


def _strokes(one: _Object, figures: Sequence[Figure], *, covering: bool) -> Iterator[Stroke]:
    for number in range(one.parts[0], len(figures)) if covering else one.parts:
        edges, stroke = figures[number].edges, figures[number].stroke
        if stroke and number in one.parts:
            yield stroke
        elif stroke and edges and _overlap(one.edges, edges, margin=10):  # lines have a width
            yield replace(stroke, erases=True)


def with_objects(
    sample: Sample,
    figures: Sequence[Figure],
    *,
    masks: bool,
    covering: bool = False,
    declared_points: Sequence[str] = (),
) -> Sample:
    """`covering`: whether a later shape takes its pixels from the masks of earlier ones."""
    objects = list(_objects(figures))
    sample = _give_points(sample, figures, objects)
    used = {name for one in objects for name in one.keypoints}
    others = sorted(used.difference(declared_points), key=lambda x: (x.rstrip(digits), len(x), x))
    names = (*declared_points, *others) if used else ()
    boxes = (
        Box(
            one.label,
            *one.edges,
            segmentation=segmentation(_strokes(one, figures, covering=covering)) if masks else b"",
            keypoints=tuple(
                x for name in names for x in one.keypoints.get(name, (0, 0, UNLABELLED))
            ),
        )
        for one in objects
    )
    return replace(sample, boxes=tuple(boxes), keypoint_names=names)
