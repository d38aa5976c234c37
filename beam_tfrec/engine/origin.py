"""What writing a dataset has to know of the inputs that its samples were read from."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import msgspec

from beam_tfrec.formats.source import Source
from beam_tfrec.model import Classes, Task


class Origin(NamedTuple):
    """One input."""

    number: int
    format: str
    task: Task
    layout: Any  # as layout.json has it
    read_as: dict[str, str]
    files_found: int
    given_classes: Classes | None
    is_guessed: bool  # nobody has vouched for its layout
    nothing_found: str  # says what was looked for, and what is there
    is_empty: bool


def prefixes(paths: Sequence[str]) -> list[str]:
    """For each of several inputs, as little of its path's end as tells it from the others."""
    if len(paths) < 2:
        return [""]
    parts = [path.split("/") for path in paths]
    depth = next(n for n in range(1, 999) if len({tuple(x[-n:]) for x in parts}) == len(paths))
    return ["/".join(x[-depth:]) + "/" for x in parts]


def origin_of(number: int, source: Source, prefix: str, *, is_empty: bool) -> Origin:
    layout, format = source.layout, source.format
    title = {"Input": prefix.rstrip("/")} if prefix else {}
    return Origin(
        number,
        layout.format,
        format.task,
        msgspec.to_builtins(layout),
        title | {"Format": layout.format} | dict(layout.describe()),
        source.files_found,
        format.given,
        is_guessed=not (source.pinned_by or layout.flags or format.given),
        nothing_found=source.nothing_found,
        is_empty=is_empty,
    )
