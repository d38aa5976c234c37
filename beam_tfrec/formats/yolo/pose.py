"""The keypoints that follow the box in the rows of a pose dataset."""

from collections import Counter

from beam_tfrec.errors import DatasetError
from beam_tfrec.formats.shared import shapes, text
from beam_tfrec.formats.yolo.rows import Row
from beam_tfrec.formats.yolo.settings import Settings


def _declared_count(settings: Settings) -> int:
    shape = settings.values["kpt_shape"]
    if not isinstance(shape, list) or len(shape) != 2 or not str(shape[0]).isdecimal():
        raise DatasetError(f"{settings.file.name}: `kpt_shape` is not of the form [17, 3].")
    return int(shape[0])


def _are_visibilities(values: list[float]) -> bool:
    return all(value in (0, 1, 2) for value in values)


def point_names(sampled: list[Row], found: list[Settings]) -> list[str]:
    """By the settings, unless no row fits them: Ultralytics' own [17, 3] is often left in."""
    lengths = Counter(len(row.values) - 4 for row in sampled if len(row.values) > 5)
    settings = next((x for x in found if x.values.get("kpt_shape")), None)
    count = _declared_count(settings) if settings else 0
    if lengths and not lengths.keys() & {2 * count, 3 * count}:
        [(length, _)] = lengths.most_common(1)
        thirds = [x for row in sampled if len(row.values) - 4 == length for x in row.values[6::3]]
        in_threes = length % 3 == 0 and (length % 2 or _are_visibilities(thirds))
        count = length // (3 if in_threes else 2)
    listed = settings.values.get("kpt_names") if settings else None
    of_classes = list(listed.values()) if isinstance(listed, dict) else [listed]
    lists = {tuple(map(str, x)) for x in of_classes if isinstance(x, list)}
    return list(shapes.point_names(lists.pop() if len(lists) == 1 else (), count))


def keypoints(row: Row, count: int) -> tuple[float, ...]:
    """A row that is only a box has none."""
    values = row.values[4:]
    if len(values) == 2 * count:
        return tuple(shapes.with_visibilities(values))
    if len(values) not in (0, 3 * count):
        detail = f"it has {len(values)} values after its box, for {count} keypoints"
        raise text.malformed(f"Line {row.line}: {detail}")
    return tuple(values)
