"""Which files make which split."""

import io
import json
import tempfile
import uuid

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from beam_tfrec.errors import DatasetError, QuestionError, UsageError
from tests.helpers import convert, dataset_bytes, picture, read_issues, write
from tests.tables.conftest import answers, read_path


def rows(count, start=0, names="id,n"):
    cells = names.count(",") + 1
    return f"{names}\n" + "".join(",".join([str(start + n)] * cells) + "\n" for n in range(count))


def parquet(**columns):
    file = io.BytesIO()
    pq.write_table(pa.table(columns), file)
    return file.getvalue()


def counts(source, format="table", **options):
    with tempfile.TemporaryDirectory() as output:
        manifest = convert(format, source, output, **options)
    return {name: split["examples"] for name, split in manifest["splits"].items()}


KAGGLE = {
    "train.csv": rows(3, names="id,age,target"),
    "test.csv": rows(2, 3, "id,age"),
    "sample_submission.csv": rows(2, 3, "id,target"),
}


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ({"cars.csv": rows(1), "license-renewals.csv": rows(1, 3)}, {"train": 2}),
        (KAGGLE, {"train": 3, "test": 2}),
        ({"train.tsv": rows(3), "dev.tsv": rows(1)}, {"train": 3, "val": 1}),
        ({"mnist_train.csv": rows(3), "mnist_test.csv": rows(1)}, {"train": 3, "test": 1}),
        ({"adult.csv": rows(3), "adult_test.csv": rows(1)}, {"train": 3, "test": 1}),
        ({"data.csv": rows(3), "test.csv": rows(1)}, {"train": 3, "test": 1}),
        ({"dev.jsonl": '{"n": 1}\n', "test.jsonl": '{"n": 2}\n'}, {"val": 1, "test": 1}),
        ({"adult.data": rows(3), "adult.test": rows(1)}, {"train": 3, "test": 1}),
        ({"spam.train": rows(3), "spam.dev": rows(1)}, {"train": 3, "val": 1}),
        ({"iris.data": rows(3), "Dockerfile.test": "FROM a\nCMD b\n"}, {"train": 3}),
        (
            {"spam.train": rows(3), "run.dev": b"\xff\0", "held.test": rows(1)},
            {"train": 3, "test": 1},
        ),
        ({"news_train.csv": rows(3), "blogs_train.csv": rows(1)}, {"train": 4}),
        ({"virginia.csv": rows(3), "west_virginia.csv": rows(1)}, {"train": 4}),
        ({f"part-0-{uuid.UUID(int=7**n)}.parquet": parquet(n=[1]) for n in (44, 45)}, {"train": 2}),
        ({"iris_test.csv": rows(3)}, {"test": 3}),
        ({"sales_jan.csv": rows(3), "sales_february.csv": rows(1)}, {"train": 4}),
        ({"part-a.csv": rows(3), "part-b.csv": rows(1)}, {"train": 4}),
        ({f"sales_{x}.csv": f"city,n\n{x},1\n{x},2\n" for x in ("Rome", "Oslo")}, {"train": 4}),
        ({"data/cars.csv": rows(3), "results/scores.csv": rows(1, names="a,b")}, {"train": 3}),
        ({"data/2023.csv": rows(3), "data/results/2024.csv": rows(1)}, {"train": 4}),
        ({"2023.csv": rows(3), "results/2024.csv": rows(1)}, {"train": 4}),
        ({"data/train.csv": rows(3), "output/test.csv": rows(1)}, {"train": 3, "test": 1}),
        ({"sales_train.csv": rows(3)}, {"train": 3}),
        ({"cars.csv": rows(30), "app/cars.csv": rows(30)}, {"train": 30}),
        ({"cars.csv": rows(9), "data_dictionary.csv": "name,means\nn,count\n"}, {"train": 9}),
        ({"cars.csv": rows(40), "training_log.csv": rows(2, names="step,loss")}, {"train": 40}),
        ({"cars.data": rows(9), "package.json": '{\n"a": 1}'}, {"train": 9}),
        ({"cars.txt": rows(20), "package.json": '{\n"a": 1}', "a.txt": "To do\n"}, {"train": 20}),
        (
            {
                "train.txt": "".join(
                    f"i am glad {'x' * n};{'joy' if n % 3 else 'fun'}\n" for n in range(20)
                ),
                "val.txt": "i am up;joy\nhigh;joy\nwow;joy\nyay;fun\n",
            },
            {"train": 20, "val": 4},
        ),
        (
            {"train.txt": rows(40), "test.txt": rows(9), "scores.csv": rows(2, names="a,b")},
            {"train": 40, "test": 9},
        ),
        (
            {"X_train.csv": rows(5), "y_train.csv": rows(5, names="y"), "X_test.csv": rows(2)},
            {"train": 5, "test": 2},
        ),
        ({"t.csv": rows(30), "t.parquet": parquet(id=range(30), n=range(30))}, {"train": 30}),
        ({"points.txt": "".join(f"{n}.5,{n % 3}\n" for n in range(20))}, {"train": 20}),
        ({"x.csv": "1.5\n2.5\n0.5\n", "y.csv": "1\n0\n1\n"}, {"train": 3}),
        (
            {"all.csv": rows(90), "train.csv": rows(70), "test.csv": rows(20, 70)},
            {"train": 70, "test": 20},
        ),
        ({"2024-01.csv": rows(1), "2024-02.csv": "n;id\n1;2\n", "2024-03.csv": ""}, {"train": 2}),
        ({"test-00000-of-00001-ab12.parquet": parquet(n=[1])}, {"test": 1}),
        (
            {"train.csv": rows(1), "test.csv": rows(1), "notes.csv": b"\xe9\n"},
            {"train": 1, "test": 1},
        ),
        (
            {
                "part-0.parquet": parquet(n=[1, 2]),
                "_temporary/0/part-0.parquet": parquet(n=[1, 2]),
                "_delta_log/0.checkpoint.parquet": parquet(add=["x"]),
            },
            {"train": 2},
        ),
    ],
)
def test_conventions_need_no_question_and_no_format(tmp_path, files, expected):
    assert counts(write(tmp_path, files), None) == expected


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        (
            {
                "train.csv": rows(2, names="day,temp,n"),
                "train_data.csv": rows(2, names="temp,year,n"),
            },
            {"--tables=train.csv": {"train": 2}, "--combine=stack": {"train": 4}},
        ),
        (
            {"blood_test.csv": rows(1), "patients.csv": rows(1)},
            {
                "--split_of=blood_test.csv=train": {"train": 2},
                "--split_of=blood_test.csv=test": {"train": 1, "test": 1},
            },
        ),
        (
            {
                "my cars.csv": rows(1, names="make,year"),
                "trees, [old].csv": rows(2, names="kind,age"),
            },
            {"--tables='my cars.csv'": {"train": 1}, "--tables='trees? [[]old].csv'": {"train": 2}},
        ),
        (
            {"sales.csv": rows(3), "sales_clean.csv": rows(2)},
            {"--tables=sales_clean.csv": {"train": 2}, "--combine=stack": {"train": 5}},
        ),
        (
            {"air.csv": rows(3), "cleaned_air.csv": rows(2)},
            {"--tables=cleaned_air.csv": {"train": 2}, "--combine=stack": {"train": 5}},
        ),
        (
            {
                "train.csv": rows(3),
                "test.csv": rows(1),
                "my_train.csv": rows(2),
                "my_test.csv": rows(2),
            },
            {"--tables=test.csv,train.csv": {"train": 3, "test": 1}},
        ),
        (
            {"sales.csv": rows(3), "sales_clean.csv": rows(2), "shops.csv": rows(1, names="a,b")},
            {"--tables=sales_clean.csv": {"train": 2}},
        ),
        ({"air_v1.csv": rows(3), "air_v2.csv": rows(2, 7)}, {"--tables=air_v2.csv": {"train": 2}}),
        (
            {"a.csv": rows(40, names="id,n,m"), "b.csv": rows(30, 5, "id,n,m")},
            {"--tables=a.csv": {"train": 40}, "--tables=b.csv": {"train": 30}},
        ),
        (
            {"dev.csv": rows(1), "prod.csv": rows(1), "test.csv": rows(1)},
            {"--split_of=test.csv=train": {"train": 3}},
        ),
        ({"t.csv": rows(1), "t.parquet": parquet(id=[0], n=[0])}, {"--tables=t.csv": {"train": 1}}),
        (
            {
                f"{x}/{y}.csv": rows(n)
                for n, x in enumerate(("raw", "clean"), 1)
                for y in ("train", "test")
            },
            {"--tables=clean/test.csv,clean/train.csv": {"train": 2, "test": 2}},
        ),
        (
            {"train/0.csv": rows(3), "eval/0.csv": rows(1), "eval/1.csv": rows(1)},
            {
                "--split_of=eval=eval": {"train": 3, "eval": 2},
                "--split_of=eval=train": {"train": 5},
            },
        ),
        (
            {"cars.csv": rows(40), "training_curve.csv": rows(9, names="step,loss")},
            {"--tables=cars.csv": {"train": 40}},
        ),
        (
            {"patients.csv": rows(40, names="id,a,b"), "results.csv": rows(40, names="id,ill")},
            {"--combine=join": {"train": 40}},
        ),
        (
            {"data.csv": rows(4, names="id,a,b"), "labels.csv": rows(4, names="key,ill")},
            {"--combine=join": {"train": 4}},
        ),
        (
            {"t.csv": rows(30), "t.parquet": parquet(id=range(29), n=range(29))},
            {"--tables=t.csv": {"train": 30}},
        ),
        (
            {"X.csv": rows(4), "X_scaled.csv": rows(4, names="a,b"), "y.csv": rows(4, names="y")},
            {"--tables=X.csv,y.csv": {"train": 4}},
        ),
        ({"train.csv": "7,5,2\n", "test.csv": "9,4\n"}, {"--tables=train.csv": {"train": 1}}),
    ],
)
def test_each_answer_converts(tmp_path, files, expected):
    assert answers(counts, write(tmp_path, files)).items() >= expected.items()


@pytest.mark.parametrize("files", [("Fake.csv", "True.csv"), ("AAPL.csv", "MSFT.csv")])
def test_what_only_a_files_name_says_becomes_a_column(tmp_path, files):
    source = write(tmp_path, {files[0]: rows(1), files[1]: rows(2, 1)})
    one, other = ([name.encode()] for name in files)
    assert sorted(read_path(source).column("file")) == [one, other, other]
    assert list(read_path(source, combine="stack").table) == ["id", "n"]


def test_parts_with_any_other_names_gain_no_column(tmp_path):
    source = write(tmp_path, {"north.csv": rows(1), "south.csv": rows(2, 1)})
    assert list(read_path(source).table) == ["id", "n"]


@pytest.mark.parametrize("files", [("wine-red.csv", "wine-white.csv"), ("neg/x.csv", "pos/x.csv")])
def test_files_that_may_be_forms_of_one_table_are_asked_about(tmp_path, files):
    found = answers(read_path, write(tmp_path, {files[0]: rows(1), files[1]: rows(2, 1)}))
    one, other = ([name.encode()] for name in files)
    assert sorted(found["--file_column=file"].column("file")) == [one, other, other]
    assert list(found["--combine=stack"].table) == ["id", "n"]
    assert found[f"--tables={files[0]}"].column("id") == [[0]]


def test_versions_are_asked_about_before_a_table_with_no_split(tmp_path):
    write(tmp_path, {f"{x}.csv": rows(2) for x in ("train", "train_old", "test", "extra")})
    with pytest.raises(QuestionError, match=r"--tables=test\.csv,train\.csv\n"):
        counts(tmp_path)


def test_splits_that_do_not_agree_hide_no_larger_table(tmp_path):
    files = {
        "train_ids.csv": rows(3),
        "dev_ids.csv": rows(2, names="a,b"),
        "texts.csv": rows(40, names="k,v"),
    }
    with pytest.raises(QuestionError, match=r"--tables=texts\.csv\n"):
        counts(write(tmp_path, files))


def unnamed(pattern, start=0):
    cells = (
        {"id": n, "age": 20 + n * 7 % 50, "pay": 900 + n * 37 % 500, "small": n * 3 % 7 / 10}
        | {"colour": ("red", "blue")[n % 2], "size": ("big", "tiny")[n % 2]}
        for n in range(start, start + 30)
    )
    return "".join(pattern.format_map(row) + "\n" for row in cells)


@pytest.mark.parametrize(
    ("names", "one", "other"),
    [
        (("1.csv", "2.csv"), "{age},{colour}", "{colour},{age}"),
        (("1.csv", "2.csv"), "{small},{age},{pay}", "{small},{pay},{age}"),
        (("train.csv", "test.csv"), "{age},{colour},{size}", "{age},{size},{colour}"),
        (("people.csv", "petals.csv"), "{age},{pay}", "{small},{small}"),
    ],
)
def test_unnamed_columns_that_plainly_differ_are_not_stacked(tmp_path, names, one, other):
    source = write(tmp_path, {names[0]: unnamed(one), names[1]: unnamed(other)})
    assert list(answers(counts, source)[f"--tables={names[0]}"].values()) == [30]


def test_the_parts_of_a_sorted_table_with_no_heading_are_stacked(tmp_path):
    files = {f"part-{n}.csv": unnamed("{id},{id}0000,{colour}", 100 * n) for n in (1, 2)}
    assert counts(write(tmp_path, files)) == {"train": 60}


@pytest.mark.parametrize("name", ["reviews.txt", "reviews"])
def test_a_text_file_that_is_evidently_a_table_is_read(tmp_path, name):
    text = "".join(f"Good case and worth {n} times more\t{n % 2}\n" for n in range(12))
    files = {name: text, "readme.txt": "Reviews", "weights": b"\x80\xff" * 999}
    assert counts(write(tmp_path, files), None) == {"train": 12}


@pytest.mark.parametrize(
    "text",
    ["word\n" * 30, "Well, yes\nNo\nOne, two, three\n" * 10, "We\tO\nsaw\tO\nRome\tLOC\n\n" * 10],
)
@pytest.mark.parametrize("format", ["table", None])
def test_other_text_is_no_table(tmp_path, text, format):
    with pytest.raises(DatasetError, match="Looked for"):
        counts(write(tmp_path, {"notes.txt": text}), format)


def test_the_file_column_replaces_no_other(tmp_path):
    with pytest.raises(DatasetError, match="has such a column"):
        read_path(write(tmp_path, {"a.csv": rows(1)}), file_column="id")


@pytest.mark.parametrize(
    ("features", "labels", "names"),
    [
        ("age,spend\n30,5\n41,7\n52,9\n", "churn\n0\n1\n0\n", ["age", "churn", "spend"]),
        (
            "id,age,k\n1,30,5\n2,41,7\n3,52,9\n",
            "id,churn\n1,0\n2,1\n3,0\n",
            ["age", "churn", "id", "k"],
        ),
        ("30,5\n41,7\n52,9\n", "0\n1\n0\n", ["column_1", "column_2", "column_3"]),
    ],
)
def test_features_and_labels_are_joined(tmp_path, features, labels, names, any_chunks):
    source = write(tmp_path, {"train.csv": features, "train_labels.csv": labels})
    table = read_path(source).table
    (source / "train_labels.csv").rename(source / "train_more.csv")
    assert answers(read_path, source)["--combine=join"].table == table
    assert list(table) == names and {len(column) for column in table.values()} == {3}
    assert [[30], [41], [52]] in table.values() and [[0], [1], [0]] in table.values()


@pytest.mark.parametrize(
    ("labels", "message"), [("y\n0\n", "numbers of rows differ"), ("id,y\n1,0\n0,1\n", "in 'id'")]
)
def test_rows_that_do_not_line_up_are_not_joined(tmp_path, labels, message):
    source = write(tmp_path, {"X_train.csv": rows(2), "y_train.csv": labels})
    assert "--combine=join" not in answers(read_path, source)
    with pytest.raises(DatasetError, match=message):
        read_path(source, combine="join")


def test_an_answer_about_one_file_leaves_the_others_alone(tmp_path):
    source = write(tmp_path, {"a.csv": rows(2), "b.csv": "id,n\n(no.),(kg)\n5,6\n7,8\n"})
    found = answers(read_path, source, combine="stack")
    assert len(found["--header=b.csv=1 --first_row=b.csv=3"].records) == 4


@pytest.mark.parametrize("kind", ["csv", "parquet"])
def test_one_odd_file_among_many_is_found(tmp_path, kind):
    good, odd = (
        (rows(1), rows(1, names="id,m")) if kind == "csv" else (parquet(n=[1]), parquet(m=[1]))
    )
    write(tmp_path, {f"part-{n:03d}.{kind}": odd if n == 7 else good for n in range(100)})
    with pytest.raises(QuestionError, match=r"(?s)part-007.*--combine=stack"):
        read_path(tmp_path)


def test_a_glob_reads_every_text_file(tmp_path):
    write(tmp_path, {f"{split}_{n}.txt": rows(1) for n in range(50) for split in ("train", "test")})
    assert counts(tmp_path / "*.txt") == {"train": 50, "test": 50}


def test_a_flag_that_names_no_table_is_an_error(tmp_path):
    with pytest.raises(UsageError, match=r"has no table b\.csv"):
        read_path(write(tmp_path, {"a.csv": rows(1)}), tables="b.csv")


@pytest.mark.parametrize(
    "files",
    [
        {"t.parquet": parquet(image=[{"bytes": picture(), "path": "a.jpg"}], label=[0])},
        {
            "list.csv": "photo,width,depth\na.jpg,1.5,2\nb.jpg,2.5,3\nc.jpg,1,1\n",
            "a.jpg": picture(),
        },
        {"list.jsonl": '{"file": "a", "caption": "A cat"}\n', "a.jpg": picture()},
        {"package.json": '{"name": "a", "version": 2}\n'},
    ],
)
def test_what_is_no_plain_table_needs_the_format(tmp_path, files):
    with pytest.raises(DatasetError):
        read_path(write(tmp_path, files), format=None, combine="stack")  # a flag of tables alone
    assert counts(tmp_path)["train"]


def test_a_plot_beside_a_table_changes_nothing(tmp_path):
    assert counts(write(tmp_path, {"t.csv": rows(9), "plot.png": picture()}), None) == {"train": 9}


def test_a_layout_is_shown_replayed_and_edited(tmp_path):
    source = write(tmp_path / "in", {"t.csv": "Prices\n\nitem;cost\ntea;1,5\nrice;2\nTotal;3,5\n"})
    layout = tmp_path / "first/layout.json"
    convert("table", source, layout.parent, footer="skip")
    shown = "heading in line 3, decimal mark ',', footer: skip"
    assert shown in (layout.parent / "report.html").read_text()
    convert(None, source, tmp_path / "again", layout=layout)
    assert dataset_bytes(tmp_path / "again") == dataset_bytes(layout.parent)
    edited = json.loads(layout.read_text()) | {"splits": {"val": ["t.csv"]}}
    edited["dialects"][""]["footer"] = "keep"
    write(tmp_path, {"edited.json": json.dumps(edited)})
    assert counts(source, layout=tmp_path / "edited.json") == {"val": 3}


def test_a_pinned_layout_takes_new_parts_and_no_other_table(tmp_path):
    source, layout = write(tmp_path / "in", {"day-1.csv": rows(2)}), tmp_path / "out/layout.json"
    convert("table", source, layout.parent)
    assert read_issues(layout.parent) == []
    assert counts(write(source, {"day-2.csv": rows(3)}), layout=layout) == {"train": 5}
    for name, content in (("day-3.csv", "5,6\n7,8\n"), ("test.csv", rows(1))):
        with pytest.raises(DatasetError, match=f"no longer fits.*{name}"):
            counts(write(source, {name: content}), layout=layout)
        (source / name).unlink()


def test_a_table_that_is_named_is_read_whatever_pictures_lie_below(tmp_path):
    pictures = {f"photos/{n * 7919:x}z.jpg": picture(n) for n in range(30)}
    source = write(tmp_path / "in", pictures | {"t.csv": rows(20)})
    assert convert(None, source / "t.csv", tmp_path / "out")["task"] == "table"
