"""Rows that may be no examples: units, the second row of a heading, totals, and empty rows."""

import pytest

from tests.tables.conftest import answers, read

HEADER, ROWS = "city,people,area\n", "Oslo,1200,1.5\nLima,2500,2.25\nRome,40,\n"
UNITS = "--header=1 --first_row=3"


@pytest.mark.parametrize(
    ("text", "flags", "code"),
    [
        (HEADER + ",-,km²\n" + ROWS, UNITS, "units_ignored"),
        (HEADER + "[name],(persons),[ha]\n" + ROWS, UNITS, "units_ignored"),
        (HEADER + "name,persons,hectares\n" + ROWS, UNITS, "units_ignored"),
        (HEADER + ",,acres\n" + ROWS, UNITS, "units_ignored"),
        ("Place,Size,\n" + HEADER + ROWS, "--header=2", "title_ignored"),
        (HEADER + ROWS + "Total,3740,3.75\n", "--footer=skip", "total_ignored"),
        (HEADER + ROWS + "Total,3740,3.75\nAverage,1247,1.9\n", "--footer=skip", "total_ignored"),
        (HEADER + ROWS + '\nGrand Total:,"3,740",$3.8\n', "--footer=skip", "total_ignored"),
        (HEADER + ROWS + ",3740,3.75\n", "--footer=skip", "total_ignored"),
        (HEADER + ROWS + "Source: a census,,\n", "--footer=skip", "total_ignored"),
    ],
)
def test_an_answer_gives_the_records_of_the_clean_table(text, flags, code, any_chunks):
    clean, saved = read(HEADER + ROWS), answers(read, text)[flags]
    assert (saved.features, saved.records, saved.codes) == (clean.features, clean.records, [code])


def test_rows_under_a_total_may_be_examples(any_chunks):
    found = answers(read, "name,n\nA,1\nB,2\nTotal,3\nC,\nD,\n")
    assert {flags: b"".join(x for [x] in own.column("name")) for flags, own in found.items()} == {
        "--footer=skip": b"AB",
        "--footer=skip_totals": b"ABCD",
        "--footer=keep": b"ABTotalCD",
    }


def test_malformed_rows_are_still_rejected_beside_a_footer(any_chunks):
    result = read(HEADER + "x\n" + ROWS + "Total,3740,\nSource: a census,,\ny\n", footer="skip")
    assert [bool(x) for x in result.records] == [False, True, True, True, False]
    assert "Ignored 2 rows, from row 5, 'Total 3740'" in result.messages


def test_a_file_with_no_footer_loses_nothing_to_the_flag():
    assert read(HEADER + ROWS, footer="skip") == read(HEADER + ROWS)


@pytest.mark.parametrize(
    ("header", "flag"),
    [
        ("city,low,,high,\n,min,max,min,max\n", "--header=1-2"),
        (",low,low,high,high\n,min,max,min,max\ncity,,,,\n", "--header=1-3"),
    ],
)
def test_names_are_joined_to_their_groups(header, flag):
    assert answers(read, header + "Oslo,1,2,3,4\n")[flag].table == {
        "city": [[b"Oslo"]],
        "low/min": [[1]],
        "low/max": [[2]],
        "high/min": [[3]],
        "high/max": [[4]],
    }


@pytest.mark.parametrize(
    "rows",
    [
        ROWS + "Bern,3740,3.75\n",
        ROWS + ",17,3\n",
        "Total,9,1\n" + ROWS,
        ROWS + "Total,3740,3.75\n" + ROWS + "Total,3740,3.75\n",
        "Bern,unknown,unknown\n" + ROWS,
        "Bern,<5,?\n" + ROWS,
    ],
)
def test_examples_are_kept(rows, any_chunks):
    assert len(read(HEADER + rows).column("city")) == rows.count("\n")


def test_pandas_marks_a_missing_value_in_one_column(any_chunks):
    assert read('x\n1\n""\n3\n\n').column("x") == [[1], [], [3]]


@pytest.mark.parametrize("text", ["x\n1\n\n3\n", "x,y\n1,\n,\n,4\n"])
def test_an_empty_row_that_may_be_an_example_is_asked_about(text):
    found = answers(read, text)
    assert [len(x.records) for x in found.values()] == [2, 3]
    assert found["--empty_rows=skip"].codes == ["row_ignored"]


def test_spacing_is_reported():
    result = read(HEADER + ",,\n" + ROWS + HEADER + "\n")
    assert len(result.records) == 3 and "2 rows, from line 2" in result.messages
