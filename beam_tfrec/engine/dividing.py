"""--split_ratios: dividing one split by what its samples and rows hold."""

from collections.abc import Iterator, Sequence

import google_crc32c
from msgspec.structs import replace

from beam_tfrec import storage
from beam_tfrec.engine import shuffle
from beam_tfrec.model import Item, Rows, Sample
from beam_tfrec.options import Options
from beam_tfrec.threads import map_ahead


def _content_id(sample: Sample) -> int:
    if sample.file and not sample.fate:
        size, crc32c = sample.file.size, storage.checksum(sample.file)
    else:
        data = sample.image.data if sample.image else (sample.source + sample.where).encode()
        size, crc32c = len(data), google_crc32c.value(data)
    return int(shuffle.content_id(size, crc32c))


def _divide_rows(rows: Rows, names: list[str], options: Options) -> Iterator[Rows]:
    from beam_tfrec.tables import identity

    choices = shuffle.choose_splits(
        identity.row_ids(rows), options.split_ratios or {}, options.split_seed
    )
    return identity.separate(rows, choices, names)


def divide(items: Sequence[Item], split: str | None, options: Options) -> Iterator[Item]:
    """The items, with those of `split` moved to the splits of --split_ratios."""
    ratios, samples = options.split_ratios or {}, []
    names = list(ratios)
    for item in items:
        if not split or not isinstance(item, Sample | Rows) or item.splits != (split,):
            yield item
        elif isinstance(item, Rows):
            yield from _divide_rows(item, names, options)
        else:
            samples.append(item)
    if samples:
        threads = max(storage.backend(x.file.path if x.file else "").in_flight for x in samples)
        contents = list(map_ahead(_content_id, samples, threads))
        choices = shuffle.choose_splits(contents, ratios, options.split_seed).tolist()
        yield from (replace(x, splits=(names[n],)) for x, n in zip(samples, choices, strict=True))
