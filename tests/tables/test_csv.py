import csv
import gzip
import io

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from beam_tfrec.errors import DatasetError, UsageError
from beam_tfrec.formats.table import text as table_text
from beam_tfrec.formats.table.csv import CsvReader
from beam_tfrec.formats.table.heading import Heading
from beam_tfrec.formats.table.layout import Dialect
from tests.tables.conftest import answers, read

CLEAN = "id,city,price\n1,Zürich,1.5\n2,Oslo,\n3,Lima,-2.25\n"
EUROPEAN = CLEAN.replace(",", ";").replace(".", ",")
VARIANTS = {
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.strip(),
    "bom": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.replace(",", "\t").encode("utf-16"),
    "gzip": gzip.compress(CLEAN.encode()),
    "pipes": CLEAN.replace(",", "|"),
    "decimal commas": EUROPEAN,
    "sep line": "sep=;\n" + EUROPEAN,
    "quoted": "".join('"' + x.replace(",", '","') + '"\n' for x in CLEAN.splitlines()),
    "spaced": CLEAN.replace(",", ", ").replace("Oslo", '"Oslo"'),
    "empty rows": "\n,,\n" + CLEAN.replace("\n", "\n\n,,\n  \n"),
    "title": "Prices\n\n" + CLEAN,
    "padded title": "Prices,,\n,,\n" + CLEAN,
    "comment": "# made by, for one\n" + CLEAN,
    "comment as wide": "# made by, for one, and all\n" + CLEAN,
    "savetxt": "# Prices\n# " + CLEAN,
    "separator at the end": CLEAN.replace("\n", ",\n"),
    "separator after rows": CLEAN.replace("\n", ",\n").replace("price,", "price"),
    "header repeated": CLEAN.replace("2,", "id,city,price\n2,"),
    "second title": CLEAN.replace("2,", "More prices,,\nid,city,price\n2,"),
    "n/a": CLEAN.replace("Oslo,", "Oslo,N/A"),
    "minus sign": CLEAN.replace("-", "−"),
}


@pytest.mark.parametrize("name", VARIANTS)
def test_variants_give_the_same_records(name, any_chunks):
    clean, variant = read(CLEAN), read(VARIANTS[name])
    assert clean.column("price") == [[1.5], [], [-2.25]] and not clean.issues
    assert (variant.features, variant.records) == (clean.features, clean.records)


@pytest.mark.parametrize(
    ("cells", "type", "values", "codes"),
    [
        (["1", "-9223372036854775808"], "int64", [1, -(2**63)], []),
        (["TRUE", "false"], "int64", [1, 0], []),
        ([" 1 ", "NA"], "int64", [1, None], ["column_gaps"]),
        (["1", "1e3", "-inf"], "float", [1, 1000, float("-inf")], []),
        (["0.5", "NaN"], "float", [0.5, None], ["column_gaps"]),
        (["0.5", "16777217"], "float", [0.5, 16777216], ["column_narrowed"]),
        (["-1,5", "2,125"], "float", [-1.5, 2.125], []),
        (["1,5", "1,5,9"], "bytes", None, ["column_as_text"]),
        (
            ["123456789.0", "NaN", "-7.", "1e3"],
            "int64",
            [123456789, None, -7, 1000],
            ["column_gaps"],
        ),
        (["1.0", "2.0"], "float", [1, 2], []),
        (["NA", " DE"], "bytes", None, []),
        (["2024-01-02", "0x1F"], "bytes", None, []),
        (["007", "12"], "bytes", None, ["column_as_text"]),
        (["+4930123", "12"], "bytes", None, ["column_as_text"]),
        (["1.50", "soon"], "bytes", None, ["column_as_text"]),
        (["true", "2"], "bytes", None, ["column_as_text"]),
        (["1", "9223372036854775808"], "bytes", None, ["column_as_text"]),
        (["1.5", "1e39"], "bytes", None, ["column_as_text"]),
        (["1.5", "1e999"], "bytes", None, ["column_as_text"]),
        (["1,250.5", "1,000,000", "2,500"], "float", [1250.5, 1e6, 2500], ["column_grouped"]),
        (["1,234,567", "-2,500", "7"], "int64", [1234567, -2500, 7], ["column_grouped"]),
        (["1 234 567", "2\u202f500", "1'000"], "int64", [1234567, 2500, 1000], ["column_grouped"]),
        (["1.250,5", "2,125"], "float", [1250.5, 2.125], ["column_grouped"]),
        (["1,234,567", "1,5"], "bytes", None, ["column_as_text"]),
        (["1.234.567", "1.5"], "bytes", None, ["column_as_text"]),
        (["9,223,372,036,854,775,808"], "bytes", None, ["column_as_text"]),
        (["192.168.100.200", "172.217.168.110"], "bytes", None, ["column_as_text"]),
        (["101,102,103", "104", "105,106"], "bytes", None, ["column_as_text"]),
        (["612 345 678", "699 000 111"], "bytes", None, ["column_as_text"]),
        (["?", "3"], "int64", [None, 3], ["column_gaps"]),
        (["$5", "12%", "1\xa0250"], "bytes", None, ["column_as_text"]),
        (["1.5", "1,5"], "bytes", None, ["column_as_text"]),
        (["1\n2", "3"], "bytes", None, ["column_as_text"]),
    ],
)
def test_types(cells, type, values, codes, any_chunks):
    result = read("key,x\n" + "".join(f'a,"{cell}"\n' for cell in cells))
    expected = [[] if x is None else [x] for x in values or map(str.encode, cells)]
    assert (result.features["x"]["type"], result.column("x")) == (type, expected)
    assert result.features["x"].get("optional", False) == ([] in expected)
    assert result.codes == codes


def test_a_finding_quotes_the_first_odd_value(any_chunks):
    assert "'4 kg' in row 3 of t.csv" in read("a,b\n1,1\n\n2,2\n3,4 kg\n4,x\n").messages


@pytest.mark.parametrize(
    ("cell", "other", "value"),
    [
        ("1,250", "0,5", 1.25),
        ("1,250", "0.5", 1250),
        ("1.250", "0.5", 1.25),
        ("1.250", "1.234.567", 1250),
    ],
)
def test_between_semicolons_other_numbers_tell_the_decimal_mark(cell, other, value, any_chunks):
    result = read(f"a;b\n{cell};{other}\n7;{other}\n")
    assert result.column("a")[0] == [value]
    codes = {int: {"column_grouped"}, float: set()}
    assert set(result.codes) == codes[type(value)]


def test_as_int64_a_comma_is_for_thousands():
    assert read('a,b\nx,"1,250"\ny,7\n', schema="b=int64").column("b") == [[1250], [7]]


def test_schema_sets_types_and_rejects_what_they_cannot_hold(any_chunks):
    text = 'a,b,c\n007,1,1.10\n2.0,NA,2\n1.5,1,3\nx,1,4\n5,1e39,5\n6,"1,250",6\n1e19,1,7\n'
    result = read(text, schema="a=int64,b=float,c=bytes")
    assert [result.column(x) for x in "abc"] == [[[7], [2]], [[1.0], []], [[b"1.10"], [b"2"]]]
    assert result.features["b"] == {"type": "float", "list": False, "optional": True}
    assert result.codes == ["column_gaps"] + ["value_unfit"] * 5
    assert "Row 3: 'a' has '1.5', which int64 cannot hold" in result.messages


def test_schema_names_a_column_that_is_not_there():
    with pytest.raises(UsageError, match=r"no column cost. The columns are city, id, price"):
        read(CLEAN, schema="cost=float")


@pytest.mark.parametrize(
    ("text", "names", "rows", "codes"),
    [
        ("5.5,3,setosa\n4.5,3,setosa\n", "column_1 column_2 column_3", 2, []),
        (
            "1,?,007\n2,5,8\n",
            "column_1 column_2 column_3",
            2,
            ["column_as_text", "column_gaps"],
        ),
        ("low,big\nlow,small\nhigh,big\n", "column_1 column_2", 3, []),
        (
            "2024-01-01,login,a\n2024-01-02,logout,b\n2024-01-03,login,c\n",
            "column_1 column_2 column_3",
            3,
            [],
        ),
        ("00123,red\n00124,green\n00125,blue\n", "column_1 column_2", 3, []),
        ("1999,2004\n1987,1990\n2001,2010\n", "column_1 column_2", 3, []),
        ("day,what\n2024-01-01,day\n2024-01-02,night\n", "day what", 2, []),
        ("land,2020-01-01,2020-01-02\nPeru,5,6\n", "2020-01-01 2020-01-02 land", 1, []),
        ("state,2018\nOhio,R+7\n", "2018 state", 1, []),
        ("1\n2\n", "column_1", 2, []),
        ("ham\tSee you soon\nham\tYes\nspam\tWin\nham\tNo\n", "column_1 column_2", 4, []),
        ("0,1,2\n5.5,6.5,7\n", "0 1 2", 1, []),
        ("land,1990,2000\nPeru,5,6\n", "1990 2000 land", 1, []),
        (",a,a,a_3\n0,1,2,3\n", "a a_3 a_3_ column_1", 1, ["column_renamed"] * 2),
        ("Sales\na,b\n1,2\n", "a b", 1, ["title_ignored"]),
        ("#id,x\n1,2\n", "id x", 1, ["column_renamed"]),
        (
            "# run 7, of May\n# x y z\n1 2 3\n4 5 6\n",
            "x y z",
            2,
            ["column_renamed", "title_ignored"],
        ),
        ("# one two three\n7 2\n4 5\n", "column_1 column_2", 2, ["title_ignored"]),
        ("# x, y\n7 2\n4 5\n", "x y", 2, ["column_renamed"]),
        (",0\n0,5\n1,3\n", "0 column_1", 2, ["column_renamed"]),
        ("cat\ndog\n" * 20, "column_1", 40, []),
        ("#,name\n1,a\n", "# name", 1, []),
        ("# of rooms,price\n1,2\n", "# of rooms price", 1, []),
        ("# won,# lost\n1,2\n", "# lost # won", 1, []),
        (
            "@relation r\n@inputs a, b\n@data\n7,2,5\n",
            "column_1 column_2 column_3",
            1,
            ["title_ignored"],
        ),
        (
            "|Held out\n7,a,5,b\n2,a,6,c\n",
            "column_1 column_2 column_3 column_4",
            2,
            ["title_ignored"],
        ),
        ("text\none; two\nthree\n", "text", 2, []),
    ],
)
def test_headers(text, names, rows, codes):
    result = read(text)
    assert (" ".join(result.features), len(result.records), result.codes) == (names, rows, codes)


@pytest.mark.parametrize(
    ("text", "flags", "names"),
    [
        ("1,unknown,3.5\n2,40,2.5\n3,41,1.5\n", "--header=none", "column_1 column_2 column_3"),
        (
            "name,score,score\nA,absent,sick\nB,30,100\nC,40,200\n",
            "--header=1",
            "name score score_3",
        ),
        (
            "ok\tSee you at noon\nok\tOn my way\nspam\tA prize\n",
            "--header=none",
            "column_1 column_2",
        ),
        ("0,1\n0,2\n1,2\n2,3\n", "--header=none", "column_1 column_2"),
        ("price\n1,5\n2,5\n3,25\n", "--header=1 --separator=tab --decimal=,", "price"),
        ("text\nyes, please\nno, thanks\n", "--header=1 --separator=tab", "text"),
        ("gene,10,20,30\nA,1.5,2.5,3.5\nB,2.5,3.5,4.5\n", "--header=1", "10 20 30 gene"),
        ("cat\ndog\ncat\nhen\n", "--header=none", "column_1"),
        ("size,50\n1,2\n", "--header=1", "50 size"),
        ("Cats,Why is that\nCats,fur\n,no\nCats,purr\n", "--header=1", "Cats Why is that"),
        (
            "It is a fine day.\tDer Tag ist sehr schön.\nI am on my way.\tIch bin auf dem Weg.\n",
            "--header=none",
            "column_1 column_2",
        ),
    ],
)
def test_a_first_row_in_doubt_is_asked_about(text, flags, names):
    result = answers(read, text)[flags]
    rows = text.count("\n") - ("none" not in flags)
    assert (" ".join(result.features), len(result.records)) == (names, rows)


def test_a_gap_under_the_only_name_does_not_make_it_a_title():
    found = answers(read, 'x\n""\n1,5\n2,5\n')
    assert found["--header=1 --separator=tab --decimal=,"].column("x") == [[], [1.5], [2.5]]


def test_numbers_may_be_aligned_with_spaces():
    aligned = read(" 0.5  18 a\n12.25  7 b \n", "t.data")
    assert aligned == read("0.5,18,a\n12.25,7,b\n")
    mixed = read('18.0   8  307.\t"ford torino"\n9.5   12  97.\t"vw"\n', "t.data")
    assert mixed == read("18.0,8,307.,ford torino\n9.5,12,97.,vw\n")
    assert read("7\t2\t3\n4\t\t5\t6\n", "t.txt") == read("7,2,3\n4,5,6\n")
    assert len(read("1 2 3\t4\n7 5 1\t9\n", "t.tsv", header="none").features) == 2
    assert read("phone\n612 345 678\n").column("phone") == [[b"612 345 678"]]


def test_ragged_rows_are_rejected_by_line(any_chunks):
    result = read('a,b\n1,"x\ny"\n\n2\n3,z,extra\n4,w\n5,v\n')
    assert result.column("b") == [[b"x\ny"], [b"w"], [b"v"]]
    assert "Line 5 has 1 cell," in result.messages and "Line 6 has 3 cells," in result.messages


@pytest.mark.parametrize("later", ["y", '"y"'])
def test_an_open_quote_swallows_no_row(later, any_chunks):
    result = read(f'a,b\n0,w\n1,"x\n2,{later}\n3,5" disk\n')
    assert result.column("b") == [[b"w"], [b"y"], [b'5" disk']]
    assert result.codes == ["row_malformed"] and "Line 3 has a quotation mark" in result.messages


def test_tsv_need_not_quote():
    assert read('a\tb\n"No," I said\t1\n', "t.tsv").column("a") == [[b'"No," I said']]


@settings(max_examples=500)
@given(st.lists(st.lists(st.text('ab", \r\n\0é', max_size=3), min_size=2, max_size=2)), st.data())
def test_arrow_reads_only_what_the_csv_module_reads_alike(rows, data):
    written = io.StringIO()
    csv.writer(written).writerows(rows)
    place = data.draw(st.integers(0, len(written.getvalue())))
    damage = data.draw(st.sampled_from(["", "", '"', ",", "\n"]))
    text = written.getvalue()[:place] + damage + written.getvalue()[place:]
    dialect = Dialect(quoting=data.draw(st.sampled_from(["csv", "none"])), empty_rows="skip")
    reader = CsvReader("t.csv", dialect, Heading(["a", "b"], ["a", "b"], 2, []))
    if fast := reader.read_regular(block := table_text.Block(1, text.encode())):
        assert fast == reader.read_strictly(block, last=True)[0]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (CLEAN.encode("cp1252"), "line 2 is not UTF-8"),
        (gzip.compress(CLEAN.encode())[:-9], "not a whole gzip file"),
        (b"PK\3\4 a workbook", "save it as CSV"),
        ("<annotation>\n<filename>a.jpg</filename></annotation>", "pipelines.voc"),
        ("version https://git-lfs.github.com/spec/v1\n", "git lfs pull"),
    ],
)
def test_unreadable_files_are_explained(content, message):
    with pytest.raises(DatasetError, match=f"t.csv.*{message}"):
        read(content)


def test_a_line_past_the_limit_is_refused(monkeypatch):
    monkeypatch.setattr(table_text, "CHUNK_BYTES", 8)
    monkeypatch.setattr("beam_tfrec.limits.ROW_CHARACTERS", 100)
    with pytest.raises(DatasetError, match="line 2 has more than 100 characters"):
        read("a,b\n1," + "x" * 200)
