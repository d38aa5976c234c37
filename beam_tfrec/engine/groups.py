"""Which samples, or rows, have to share a split."""

import re
from typing import Any

import google_crc32c
from msgspec.structs import replace

from beam_tfrec import storage
from beam_tfrec.engine import shuffle
from beam_tfrec.errors import UsageError
from beam_tfrec.formats.shared import names
from beam_tfrec.model import Rows, Sample
from beam_tfrec.options import Options
from beam_tfrec.wording import printable


def chosen_group(sample: Sample, group_by: str) -> str:
    """By --group_by: a regular expression if it has a group, and else a column."""
    if "(" not in group_by or group_by in sample.extra:
        value = sample.extra.get(group_by, sample.group)
        return "" if value is None else str(value)
    path = sample.file.name if sample.file else sample.filename
    try:
        match = re.search(group_by, path if "/" in group_by else names.base_name(path))
    except (re.error, OverflowError, RecursionError) as error:
        raise UsageError(f"--group_by={group_by}: not a regular expression ({error}).") from None
    return (match and match.groups() and match[1]) or ""


def group_id(sample: Sample, options: Options, content: bytes | None = None) -> int:
    """That of its group, or else of its image's bytes. `content` saves reading them again."""
    chosen = options.group_by and chosen_group(sample, options.group_by)
    if group := chosen or sample.group or names.roboflow_original(sample.filename):
        return shuffle.text_id(group)
    if content is None and sample.file and not sample.fate:
        return int(shuffle.content_id(sample.file.size, storage.checksum(sample.file)))
    data = content or (
        sample.image.data if sample.image else (sample.source + sample.where).encode()
    )
    return int(shuffle.content_id(len(data), google_crc32c.value(data)))


def row_ids(rows: Rows, option: str = "", column: str | None = None) -> Any:
    """A number for each row, from the value of one column, or else from all."""
    from beam_tfrec.tables import chunk, identity

    if column is None:
        return identity.row_ids(rows)
    whole = chunk.unpack(rows.data)
    if column not in whole.columns:
        known = printable(", ".join(whole.columns), 500)
        raise UsageError(f"--{option}: {rows.source} has no column {column}. It has {known}.")
    roles = {name: role for name, role in whole.roles.items() if name == column}
    alone = chunk.Chunk({column: whole.columns[column]}, whole.count, roles, whole.faults)
    return identity.row_ids(replace(rows, data=chunk.pack(alone)))
