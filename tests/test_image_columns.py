"""Images with no classes, and the columns of their lists."""

import json

import pytest
from msgspec.structs import replace

import beam_tfrec
from beam_tfrec import QuestionError, Records, UsageError
from tests.answers import assert_replays, offered
from tests.classification.helpers import codes, filled, make
from tests.helpers import convert, dataset_bytes, read_issues

FOUR = filled("images", count=4)
CSV = "file,code,price,age,note\n" + "".join(
    f"{n}.jpg,00{n},{n}.5,{n},{'x' * n}\n" for n in range(4)
)


def columns(source, format="images", split="train", **options):
    """By file name."""
    output = source.parent / "out"
    convert(format, source, output, overwrite=True, **options)
    return {
        record["image/filename"].decode(): {
            key: getattr(x, "tolist", lambda x=x: x)()
            for key, x in record.items()
            if "/" not in key
        }
        for record in Records(output, split)
    }


def test_cells_are_typed_as_a_tables_are(tmp_path):
    found = columns(make(tmp_path, FOUR, {"list.csv": CSV}))
    assert found["2.jpg"] == {"code": b"002", "price": 2.5, "age": 2, "note": b"xx"}
    manifest = json.loads((tmp_path / "out/manifest.json").read_text())
    table = convert("table", tmp_path / "in/list.csv", tmp_path / "table")["features"]
    assert all(manifest["features"][key] == table[key] for key in found["2.jpg"])
    assert (manifest["task"], codes(tmp_path)) == ("images", [])


def test_decimal_commas(tmp_path):
    source = make(tmp_path, FOUR[:2], {"list.csv": "file;size\n0.jpg;1,5\n1.jpg;2"})
    assert columns(source) == {"0.jpg": {"size": 1.5}, "1.jpg": {"size": 2}}
    (source / "list.csv").write_text('file,size\n0.jpg,2\n1.jpg,"1,250"')
    answers = offered("images", source, tmp_path / "asked", "row 2")
    assert [columns(source, **x)["1.jpg"]["size"] for x in answers] == [1250, 1.25, b"1,250"]


def test_a_steps_text_stays_text(tmp_path):
    def step(sample):
        return replace(sample, extra=sample.extra | {"new": "1.5", "age": "17"})

    found = columns(make(tmp_path, FOUR, {"list.csv": CSV}), steps=[step])["2.jpg"]
    assert (found["new"], found["age"], found["price"]) == (b"1.5", b"17", 2.5)


def test_json_keeps_its_types(tmp_path):
    row = {"file_name": "0.jpg", "text": "1.5", "size": 1.5, "points": [1, 2]}
    found = columns(make(tmp_path, FOUR[:1], {"metadata.jsonl": json.dumps(row)}))
    assert found == {"0.jpg": {"text": b"1.5", "size": 1.5, "points": [1, 2]}}


def test_an_images_rows_become_lists(tmp_path):
    rows = "image,caption,score,by\n0.jpg,A cat,1,x\n1.jpg,A dog,2,y\n0.jpg,It sleeps,3,x"
    assert columns(make(tmp_path, FOUR[:2], {"captions.txt": rows})) == {
        "0.jpg": {"caption": [b"A cat", b"It sleeps"], "score": [1, 3], "by": b"x"},
        "1.jpg": {"caption": [b"A dog"], "score": [2], "by": b"y"},
    }


def test_a_row_with_too_many_cells_is_rejected(tmp_path):
    rows = "image,caption\n0.jpg,A cat\n1.jpg,A dog\n2.jpg,Big, red\n3.jpg,Sky"
    assert "2.jpg" not in columns(make(tmp_path, FOUR, {"captions.csv": rows}))
    assert codes(tmp_path) == ["annotation_malformed"]


def test_unlabelled_images_are_asked_about_and_then_converted(tmp_path):
    source = make(tmp_path, filled("train", "test"))
    with pytest.raises(QuestionError, match=r"pipelines\.images"):
        convert(None, source, tmp_path / "asked")
    assert columns(source, split="test") == {"0.jpg": {}, "1.jpg": {}}


@pytest.mark.parametrize("rows", [CSV, "file\n0.jpg\n1.jpg\n2.jpg\n3.jpg"])
def test_a_list_with_no_classes_names_the_pipeline(tmp_path, rows):
    with pytest.raises(QuestionError, match=r"pipelines\.images"):
        convert(None, make(tmp_path, FOUR, {"list.csv": rows}), tmp_path / "out")


def test_lists_that_compete_or_miss_most_images_are_asked_about(tmp_path):
    source = make(tmp_path, FOUR, {"a.csv": CSV, "b.csv": CSV.replace("price", "weight")})
    found = [columns(source, **x)["1.jpg"] for x in offered("images", source, tmp_path / "asked")]
    assert [("price" in x, "weight" in x) for x in found] == [(1, 0), (0, 1), (0, 0)]
    (source / "b.csv").unlink()
    (source / "a.csv").write_text("file,age\n0.jpg,3")
    assert [len(columns(source, **x)) for x in offered("images", source, tmp_path / "x")] == [1, 4]


def test_it_replays(tmp_path):
    source = make(tmp_path, FOUR, {"list.csv": CSV})
    convert("images", source, tmp_path / "a")
    convert(None, source, tmp_path / "b", layout=tmp_path / "a/layout.json")
    assert dataset_bytes(tmp_path / "a") == dataset_bytes(tmp_path / "b")


def test_classification_keeps_the_columns_that_are_asked_for(tmp_path):
    rows = "file,label,age,by\n" + "".join(f"{n}.jpg,{'ab'[n % 2]},{n},x\n" for n in range(4))
    source = make(tmp_path, FOUR, {"list.csv": rows})
    assert columns(source, None, keep_columns="age")["3.jpg"] == {"age": 3}
    assert ["column by" in x["message"] for x in read_issues(tmp_path / "out")] == [True]
    assert columns(source, None, keep_columns="all")["3.jpg"] == {"age": 3, "by": b"x"}
    with pytest.raises(UsageError, match="file, label, age, by"):
        columns(source, None, keep_columns="size")


def test_class_folders_take_columns_and_groups_from_a_list(tmp_path):
    names = filled("cat", "dog", count=8)
    rows = "path,patient\n" + "".join(f"{x},{n // 2}\n" for n, x in enumerate(names))
    source = make(tmp_path, names, {"about.csv": rows})
    options = {"class_folders": "*", "keep_columns": "patient", "group_by": "patient"}
    train, val = (
        {
            x["patient"]
            for x in columns(
                source, None, split, split_ratios="train=0.5,val=0.5", **options
            ).values()
        }
        for split in ("train", "val")
    )
    assert (len(train | val), train & val) == (8, set())
    for record in Records(tmp_path / "out"):
        assert record["image/filename"].startswith(record["image/class/text"])


def test_load_picks_a_target(tmp_path):
    files = {"train.csv": CSV, "test.csv": "file,age\n4.jpg,4"}
    columns(make(tmp_path, filled("images", count=5), files))
    output = tmp_path / "out"
    [(images, prices)] = beam_tfrec.load(output, label="price", batch_size=4)
    assert (images.shape, sorted(prices.numpy())) == ((4, 16, 16, 3), [0.5, 1.5, 2.5, 3.5])
    [(inputs, prices)] = beam_tfrec.load(output, label="price", keys=["age"], batch_size=4)
    assert (inputs.keys(), list(inputs["age"].numpy() + 0.5)) == ({"image", "age"}, list(prices))
    [batch] = beam_tfrec.load(output, batch_size=4)
    assert batch.keys() == {"image", "code", "price", "age", "note"}
    with pytest.raises(Exception, match="has no value"):
        list(beam_tfrec.load(output, "test", label="price"))
    with pytest.raises(UsageError, match="age, code, note, price"):
        beam_tfrec.load(output, as_supervised=True)


def test_cocos_captions(data, tmp_path):
    root = data / "coco_tiny"
    convert("images", root, tmp_path)
    for split, spaced in (("train", 29), ("val", 23)):
        captions = [record["caption"] for record in Records(tmp_path, split)]
        assert list(map(len, captions)) == [5] * 50
        assert sum(x != x.strip() for own in captions for x in own) == spaced


def test_repeated_names_take_those_of_the_row_above(tmp_path):
    table = "scorer,a,a,a,a\nparts,paw,paw,ear,ear\ncoords,x,y,x,y\n0.jpg,1.5,2.5,3.5,4.5"
    source = make(tmp_path, ["0.jpg"], {"points.csv": table})
    convert("images", source, tmp_path / "out")
    [record] = beam_tfrec.Records(tmp_path / "out")
    assert [record[x] for x in ("paw_x", "paw_y", "ear_x", "ear_y")] == [1.5, 2.5, 3.5, 4.5]


CAPTIONS = {f"{n}.jpg": {"caption": f"a photo of {n} cafés".encode()} for n in range(4)}


def caption_files(name):
    return {name.format(n): f"a photo of {n} cafés\n" for n in range(4)}


@pytest.mark.parametrize(
    "name", ["images/{}.txt", "images/{}.caption", "images/{}.jpg.txt", "captions/{}.txt"]
)
def test_a_text_file_for_each_image_is_its_caption(tmp_path, name):
    source = make(tmp_path, filled("images", count=5), caption_files(name))
    assert_replays("images", source, tmp_path)
    assert columns(source, None) == columns(source, keep_columns="caption") == CAPTIONS
    assert "annotation_missing" in codes(tmp_path)
    assert list(columns(source, keep_columns="none").values()) == [{}] * 5


def test_captions_follow_their_images_splits(tmp_path):
    texts = caption_files("train/{}.txt") | {f"val/{n}.txt": "one to hold out" for n in range(4)}
    source = make(tmp_path, filled("train", "val", count=4), texts)
    assert columns(source, None) == CAPTIONS
    assert {x["caption"] for x in columns(source, None, "val").values()} == {b"one to hold out"}


def test_captions_in_what_may_be_classes_are_asked_about(tmp_path):
    texts = caption_files("cat/{}.txt") | caption_files("dog/{}.txt")
    source = make(tmp_path, filled("cat", "dog", count=4), texts)
    with pytest.raises(QuestionError, match=r"pipelines\.images"):
        columns(source, None)
    assert columns(source)["dog/2.jpg"] == CAPTIONS["2.jpg"]


@pytest.mark.parametrize(("content", "kept"), [("cat", True), ("Car 0.0 0 1.5 12 40 30 44", False)])
def test_words_and_numbers_are_not_taken_for_captions(tmp_path, content, kept):
    source = make(tmp_path, FOUR, {f"images/{n}.txt": content for n in range(4)})
    with pytest.raises(beam_tfrec.DatasetError):
        columns(source, None)
    assert ("caption" in columns(source)["0.jpg"]) == kept


def test_captions_that_cannot_be_read_are_asked_about(tmp_path):
    prose = "".join(f"The picture {n}.jpg shows a cat.\n" for n in range(4))
    source = make(tmp_path, FOUR, {"captions.txt": prose})
    [flags] = offered("images", source, tmp_path / "asked", "may hold captions")
    assert list(columns(source, **flags).values()) == [{}] * 4
