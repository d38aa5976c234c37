"""COCO's keypoints, of which each category has its own list."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from itertools import chain, repeat
from typing import Any

from beam_tfrec.formats.shared import shapes, text


def values_of(written: Any) -> list[float]:
    """Its numbers, which some tools write as a list for each point. Empty if all are 0."""
    if not written:
        return []
    if not isinstance(written, list):
        raise text.malformed("`keypoints` is not a list")
    if isinstance(written[0], list) and all(isinstance(point, list) for point in written):
        written = list(chain.from_iterable(written))
    return text.numbers(written, repeat("a keypoint")) if any(written) else []


def labelled(points: tuple[float, ...]) -> list[float]:
    """The x and y of each that is."""
    return [x for n in range(0, len(points), 3) if points[n + 2] > 0 for x in points[n : n + 2]]


class Skeletons:
    """The keypoints of all the categories that have any, as one list of names."""

    def __init__(self, declared: Mapping[str, Any], used: Iterable[tuple[str, Any]]) -> None:
        """Both give a category's id, with the `keypoints` of the category or of an object."""
        lengths: dict[str, Counter[int]] = defaultdict(Counter)
        for category, written in used:
            if isinstance(written, list) and any(written):
                each = len(written[0]) if isinstance(written[0], list) else 1
                lengths[category][each * len(written)] += 1
        self._own: dict[str, tuple[str, ...]] = {}
        for category in filter(lengths.__contains__, declared):
            [(length, _)] = lengths[category].most_common(1)
            listed = declared[category] if isinstance(declared[category], list) else []
            fits = any(len(listed) * each in lengths[category] for each in (2, 3))
            self._own[category] = shapes.point_names(listed, len(listed) if fits else length // 3)
        self.names = tuple(dict.fromkeys(chain.from_iterable(self._own.values())))

    def points(self, category: str, values: list[float]) -> tuple[float, ...]:
        """An object's, in the order of `names`."""
        own = self._own.get(category, ())
        if len(values) == 2 * len(own):
            values = shapes.with_visibilities(values)
        if len(values) != 3 * len(own):
            raise text.malformed(f"it has {len(values)} values for {len(own)} keypoints")
        if own == self.names:
            return tuple(values)
        by_name = {name: values[3 * n : 3 * n + 3] for n, name in enumerate(own)}
        return tuple(value for name in self.names for value in by_name.get(name, (0, 0, 0)))
