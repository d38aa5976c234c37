import io
import json
import tempfile
from itertools import starmap
from pathlib import Path
from typing import NamedTuple

import pytest

from beam_tfrec.codecs.example import Example
from beam_tfrec.formats.table import table_csv
from beam_tfrec.formats.table.format import Table
from beam_tfrec.formats.table.table_text import Block
from beam_tfrec.model import Finding, Rows, Work
from beam_tfrec.options import parse_options
from beam_tfrec.tables import chunk
from beam_tfrec.tables.encode import encode_rows
from beam_tfrec.tables.schema import feature_types
from tests.helpers import write


class Result(NamedTuple):
    features: dict
    records: list  # in the file's order; None for a rejected row
    issues: list

    def column(self, key):
        lists = (Example.FromString(x).features.feature[key] for x in self.records if x)
        return [list(getattr(x, x.WhichOneof("kind")).value) for x in lists]

    @property
    def codes(self):
        return sorted(issue.code for issue in self.issues)

    @property
    def messages(self):
        return "\n".join(issue.message for issue in self.issues)


def read_path(path, **options):
    """The reader and the encoder without the pipeline between them, which shuffles the rows."""
    table = Table(parse_options("table", {"input": path, **options}))
    items = [y for x in table.survey() for y in (table.parse(x.file) if type(x) is Work else [x])]
    items = list(table.rounds[0].step(items, table))
    runs, issues = ([x for x in items if type(x) is kind] for kind in (Rows, Finding))
    features = feature_types({x for rows in runs for x in rows.kinds}, table.options, issues)
    records = []
    for rows in runs:
        encoded, rejections = encode_rows(rows, features, table.options)
        assert len(encoded) == rows.count and encoded.null_count == len(rejections)
        records += encoded.to_pylist()
        issues += rejections
    return Result(features, records, issues)


def read(content, name="t.csv", **options):
    with tempfile.TemporaryDirectory() as folder:
        return read_path(write(Path(folder), {name: content}) / name, **options)


def read_json(*rows, **options):
    return read("".join(json.dumps(row) + "\n" for row in rows), "t.jsonl", **options)


def _a_block_a_line(body):
    def lines(*arguments):
        for first, text in body(*arguments):
            yield from starmap(Block, enumerate(io.StringIO(text, newline=""), first))

    return lines


@pytest.fixture(params=["one chunk", "a chunk a row"])
def any_chunks(request, monkeypatch):
    """Where chunks end may not change a type or a value."""
    if request.param == "a chunk a row":
        monkeypatch.setattr(chunk, "CHUNK_BYTES", 1)
        monkeypatch.setattr(table_csv, "_body", _a_block_a_line(table_csv._body))
