"""No value changes without a question."""

import datetime
import io
import math

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq
import pytest

from beam_tfrec.errors import QuestionError
from beam_tfrec.tables import cells
from tests.helpers import write
from tests.tables.conftest import answers, read, read_path


def parquet(values, type=None, **options):
    file = io.BytesIO()
    pq.write_table(pa.table({"x": pa.array(values, type)}), file, **options)
    return file.getvalue()


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("t.csv", "x,y\n123456789.0,1\n,0\n123456790.0,1\n"),
        ("t.csv", "x;y\n123456789,0;1\n;0\n123456790,0;1\n"),
        ("t.jsonl", '{"x": 123456789.0}\n{"x": NaN}\n{"x": 123456790}\n'),
        ("t.parquet", parquet([123456789.0, math.nan, 123456790.0])),
    ],
    ids=range(4),
)
def test_ids_with_a_gap_are_exact(name, content, any_chunks):
    result = read(content, name)
    assert result.features["x"] == {"type": "int64", "list": False, "optional": True}
    assert result.column("x") == [[123456789], [], [123456790]]


@pytest.mark.parametrize(
    "times",
    [
        ["1700000000.25", "1700000030.5", "1700000060.75"],
        ["-1", "1200000000.25", "1700000030.5"],
        ["2459000.01", "2459000.02", "2459000.03"],
        ["0.5", "123456789", "123456790"],
    ],
)
def test_times_and_ids_that_float32_blurs_are_asked_about(times):
    found = answers(read, "ts,y\n" + "".join(f"{x},1\n" for x in times), schema="y=float")
    assert found["--schema=y=float,ts=bytes"].column("ts") == [[x.encode()] for x in times]
    assert found["--schema=y=float,ts=float"].codes == ["column_narrowed"]


def test_large_amounts_are_only_rounded():
    amounts = np.random.default_rng(0).lognormal(17, 2, 20_000).round(2)
    assert read(parquet(amounts), "t.parquet").codes == ["column_narrowed"]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (
            'film,x\nA,"1,5"\nB,"3"\nC,"1,50"\n',
            {"--decimal=,": [1.5, 3, 1.5], "--schema=x=bytes": [b"1,5", b"3", b"1,50"]},
        ),
        ("item;x\nA;1,250\nC;900\n", {"--decimal=.": [1250, 900], "--decimal=,": [1.25, 900]}),
        ('item,x\nA,"1,250"\nC,9\n', {"--decimal=.": [1250, 9], "--decimal=,": [1.25, 9]}),
        (
            "x;price\n52.500;1,5\n48.125;2,5\n",
            {"--thousands=none": [52.5, 48.125], "--thousands=.": [52500, 48125]},
        ),
    ],
)
def test_a_mark_with_two_meanings_is_asked_about(text, expected, any_chunks):
    found = answers(read, text)
    assert {flags: [x for [x] in found[flags].column("x")] for flags in expected} == expected
    assert all(x.table.get("price", [[1.5], [2.5]]) == [[1.5], [2.5]] for x in found.values())


def test_with_a_decimal_point_a_list_of_ids_is_text():
    assert read('a,x\nA,"1,5"\nB,3\n', decimal=".").column("x") == [[b"1,5"], [b"3"]]


def test_stray_quotes_between_tabs_are_asked_about(any_chunks):
    found = answers(read, 'id\ttext\n1\t"I said\n2\tmiddle\n3\tenough"\n4\tplain\n', "t.tsv")
    assert found["--quoting=none"].column("text")[::2] == [[b'"I said'], [b'enough"']]
    assert len(found["--quoting=csv"].records) == 2


def test_a_file_that_never_quotes_keeps_every_mark():
    result = read('a\tb\n"No," I said\t1\n"Yes"\t2\n', "t.tsv")
    assert result.column("a") == [[b'"No," I said'], [b'"Yes"']]


def test_sparks_timestamps_reach_the_year_9999(any_chunks):
    times = [datetime.datetime(9999, 12, 31), None, datetime.datetime(2020, 1, 1, microsecond=5)]
    content = parquet(times, use_deprecated_int96_timestamps=True, store_schema=False)
    expected = [[b"9999-12-31 00:00:00.000000000"], [], [b"2020-01-01 00:00:00.000005000"]]
    assert read(content, "t.parquet").column("x") == expected
    content = parquet([times[:1]], use_deprecated_int96_timestamps=True, store_schema=False)
    assert read(content, "t.parquet").column("x") == [[b"9999-12-31 00:00:00.000000"]]


def test_durations_have_one_unit(tmp_path):
    files = {"a.parquet": parquet([1], "duration[s]"), "b.parquet": parquet([1000], "duration[ms]")}
    result = read_path(write(tmp_path, files))
    assert (result.column("x"), result.codes) == ([[1000], [1000]], ["column_rescaled"])


WORDS = ["tea", "a, b", 'say "hi"', '"', "two\nlines", "x\ty", "é;ü", "007", "1,5", " pad ", "#1"]
COLUMNS = [
    lambda rng: int(rng.integers(-5, 500)),
    lambda rng: int(rng.integers(2**40)),
    lambda rng: float(rng.normal()),
    lambda rng: round(float(rng.uniform(1, 90)), 3),
    lambda rng: 1.7e9 + round(float(rng.uniform(0, 1e4)), 2),
    lambda rng: bool(rng.integers(2)),
    lambda rng: str(rng.choice(WORDS)),
    lambda rng: f"2024-01-{rng.integers(1, 29):02d}",
]
WRITERS = {
    "pandas.csv": lambda frame, path: frame.to_csv(path, index=False),
    "pandas.tsv": lambda frame, path: frame.to_csv(path, index=False, sep="\t"),
    "european.csv": lambda frame, path: frame.to_csv(path, index=False, sep=";", decimal=","),
    "pandas.jsonl": lambda frame, path: frame.to_json(path, orient="records", lines=True),
    "pandas.parquet": lambda frame, path: frame.to_parquet(path),
    "arrow.csv": lambda frame, path: pyarrow.csv.write_csv(pa.table(frame), path),
}


def random_table(rng):
    rows, table = rng.integers(1, 9), {}
    for name in ["name", "size", "kind", "when"][: rng.integers(1, 5)]:
        value, gaps = COLUMNS[rng.integers(len(COLUMNS))], rng.choice([0, 0.3])
        table[name] = [None if rng.random() < gaps else value(rng) for _ in range(rows)]
    return table


def is_same(written, found):
    if written is None:
        return found == []
    if isinstance(written, float):  # but a time keeps its second
        return found == pytest.approx([written], rel=1e-6 * (written < 1e9), abs=1e-9)
    return found == [written.encode() if isinstance(written, str) else written]


@pytest.mark.parametrize("name", WRITERS)
def test_what_pandas_or_arrow_writes_comes_back_or_the_run_asks(tmp_path, name):
    rng, asked, tables = np.random.default_rng(0), 0, 80
    for _ in range(tables):
        table = random_table(rng)
        WRITERS[name](pd.DataFrame(table), tmp_path / name)
        try:
            result = read_path(tmp_path / name)
        except QuestionError:
            asked += 1
            continue
        rows = list(zip(*table.values(), strict=True))
        if "row_ignored" in result.codes:  # it cannot be told from a spreadsheet's spacing
            rows = [row for row in rows if any(value is not None for value in row)]
        found = list(zip(*map(result.column, table), strict=True)) if result.records else []
        assert len(found) == len(rows), table
        for row, record in zip(rows, found, strict=True):
            assert all(map(is_same, row, record)), table
    assert asked < tables / 2


@pytest.mark.parametrize("odd", ["inf", "True", "FALSE", "NaN", "null", " 1", "?", "", "€5", "-1"])
def test_one_cell_among_text_keeps_its_kind(odd):
    kinds = dict(cells.by_kind(pa.array(["a", odd, "b"])))
    assert kinds.pop("text").to_pylist() == [True, False, True]
    assert list(kinds) == [cells.kind_of(odd.strip())]
