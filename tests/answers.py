"""Answering a conversion's question as a user would, and replaying its layout."""

import json
import shlex

import pytest

from beam_tfrec.errors import QuestionError
from tests.helpers import convert, dataset_bytes


def offered(format, input, output, match=None, **options):
    """The flags of each answer to the question that the conversion asks, as keywords."""
    with pytest.raises(QuestionError, match=match) as asked:
        convert(format, input, output, **options)
    lines = (shlex.split(x) for x in str(asked.value).splitlines() if x.startswith("  --"))
    return [dict(flag[2:].split("=", 1) for flag in flags) for flags in lines]


def assert_replays(format, input, folder, **options):
    """With no FORMAT, and by its own layout, the input gives the same dataset."""
    convert(format, input, folder / "first", **options)
    convert(None, input, folder / "recognised", **options)
    convert(None, input, folder / "replayed", layout=folder / "first/layout.json")
    first = dataset_bytes(folder / "first")
    assert dataset_bytes(folder / "recognised") == first
    assert dataset_bytes(folder / "replayed") == first


def edited_layout(output, change):
    """The path of a changed copy of the output's layout."""
    layout = json.loads((output / "layout.json").read_text())
    change(layout)
    path = output.parent / "edited.json"
    path.write_text(json.dumps(layout))
    return path
