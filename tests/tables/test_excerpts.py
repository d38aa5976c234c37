"""A large file is counted by one worker, and read by many."""

import csv
import gzip
import io
import json

import pyarrow as pa
import pyarrow.parquet
import pytest

from beam_tfrec.errors import DatasetError
from beam_tfrec.formats.table import text
from beam_tfrec.model import Rows
from beam_tfrec.options import parse_options
from beam_tfrec.tables import chunk
from beam_tfrec.tables.examine import examined
from tests.helpers import write
from tests.tables.conftest import parsed, read

ROWS = [{"id": n, "note": 'é, "so"\n' * (n % 4) + "."} for n in range(300)]


def _csv(end="\r\n"):
    written = io.StringIO()
    csv.writer(written).writerows([ROWS[0], *(row.values() for row in ROWS)])
    return written.getvalue().replace("\r\n", end)


def _parquet():
    written = io.BytesIO()
    pyarrow.parquet.write_table(pa.Table.from_pylist(ROWS), written, row_group_size=7)
    return written.getvalue()


JSON = "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in ROWS)
MESSY_CSV = _csv().replace("\n100,", '\n,\r\nid,note\r\n1,2,3\r\n7,5" disk\r\n100,') + "1\n"
MESSY_JSON = JSON.replace('{"id": 100,', '\n \n[]\r\n {"new": 1}\r{"id": 100,') + "{"
PLAIN = {
    "t.csv": _csv(),
    "returns.csv": _csv("\r"),
    "marked.csv": _csv().encode("utf-8-sig"),
    "t.jsonl": JSON,
    "t.parquet": _parquet(),
}
OTHERS = {
    "messy.csv": MESSY_CSV,
    "messy.jsonl": MESSY_JSON,
    "wide.csv": MESSY_CSV.encode("utf-16"),
    "t.csv.gz": gzip.compress(MESSY_CSV.encode()),
}


def _make_large(monkeypatch, size=200):
    for module in (chunk, text):
        monkeypatch.setattr(module, "CHUNK_BYTES", size)


@pytest.mark.parametrize("name", PLAIN | OTHERS)
def test_blocks_change_no_record_and_no_line_number(name, monkeypatch):
    whole = read((PLAIN | OTHERS)[name], name)
    assert sum(map(bool, whole.records)) == len(ROWS) + (name in OTHERS)
    _make_large(monkeypatch, 333)
    assert read((PLAIN | OTHERS)[name], name) == whole


@pytest.mark.parametrize(
    "odd", ["", ",", '"",""', " , ", "id,note", '"id"," note"', "1", "1,2,3", '1,"a\nb"', '1,"a"b']
)
def test_no_odd_line_is_counted_as_a_plain_row(odd, monkeypatch):
    lines = [f'{n},"a, b"' for n in range(200)]
    data = "\n".join(["id,note", *lines[:100], odd, *lines[100:], ""])
    whole = read(data, "t.csv")
    _make_large(monkeypatch)
    assert read(data, "t.csv") == whole


@pytest.mark.parametrize("name", PLAIN)
def test_most_rows_are_left_to_other_workers(name, tmp_path, monkeypatch):
    _make_large(monkeypatch)
    options = parse_options("table", {"input": write(tmp_path, {name: PLAIN[name]})})
    unread = [x for x in parsed(options) if isinstance(x, Rows) and x.unread]
    assert len(unread) > 10 and sum(x.count for x in unread) > 200


def test_a_file_that_changes_meanwhile_is_an_error(tmp_path, monkeypatch):
    _make_large(monkeypatch)
    options = parse_options("table", {"input": write(tmp_path, {"t.csv": _csv()})})
    first = next(x for x in parsed(options) if isinstance(x, Rows))
    write(tmp_path, {"t.csv": _csv().replace("so", "no")})
    with pytest.raises(DatasetError, match=r"t\.csv changed while it was read"):
        list(examined(first, options))
