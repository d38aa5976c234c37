"""Many values as one Beam element, since Beam's cost is by the element."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any, TypeVar

from beam_tfrec.model import Annotation, Item, Rows, Sample, Unpaired
from beam_tfrec.transforms.workers import Workers, decoder

Keyed = tuple[int, bytes]
BATCH_BYTES = 2 << 20
_ITEMS = decoder(list[Item | Unpaired | dict[str, Any]])
_Value = TypeVar("_Value")


def _bulk_of_values(values: Mapping[str, Any]) -> int:
    sizes = (
        len(x) if isinstance(x, bytes | str | list) else getattr(x, "nbytes", 8)
        for x in values.values()
    )
    return sum(sizes)


def bulk(item: Any) -> int:
    """Roughly the bytes that an item takes in memory."""
    if isinstance(item, Annotation):
        item = item.sample
    if isinstance(item, Sample):
        image = len(getattr(item.image, "data", item.image) or b"")
        return (
            512 + image + 128 * len(item.boxes) + (_bulk_of_values(item.extra) if item.extra else 0)
        )
    if isinstance(item, Rows):
        return len(item.data)
    return 128 + _bulk_of_values(item) if isinstance(item, Mapping) else 512


def batches(items: Iterable[_Value]) -> Iterator[list[_Value]]:
    batch: list[_Value] = []
    size = 0
    for item in items:
        batch.append(item)
        size += bulk(item)
        if size >= BATCH_BYTES:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch


def opened(parcels: Iterable[bytes], workers: Workers) -> list[Any]:
    return [item for parcel in parcels for item in workers.unpack(parcel, _ITEMS)]
