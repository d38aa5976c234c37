"""Classes and splits from lists."""

import pytest

from beam_tfrec import DatasetError
from tests.classification.helpers import (
    answered,
    asked,
    codes,
    converted,
    filled,
    make,
    records,
    summary,
)
from tests.helpers import read_issues

FOUR = filled("images", count=4)


@pytest.mark.parametrize(
    "files",
    [
        {"labels.json": '{"images/a 1.jpg": "big cat", "b.jpg": "dog"}'},
        {"x.json": '[{"img": "a 1.jpg", "tag": "big cat"}, {"img": "b.jpg", "tag": "dog"}]'},
        {
            "images/metadata.jsonl": '{"file_name": "a 1.jpg", "label": "big cat"}\n'
            '{"label": ["dog"], "file_name": "b.jpg"}\n'
        },
        {"x.json": '{"a 1.jpg": {"label": "big cat"}, "b.jpg": {"label": "dog"}}'},
        {"x.json": '{"all": [{"img": "a 1", "tag": "big cat"}, {"img": "b", "tag": "dog"}]}'},
        {"x.csv": "image,label\na 1.jpg,big cat\nb.jpg,dog"},
        {"x.csv": "\ufeffPets;\r\n\r\nBreed;ID\r\nbig cat;a 1\r\n;\r\ndog;b\r\n"},
        {"x.csv": "a 1.jpg,big cat\nb.jpg,dog"},
        {"x.csv": "Bild;Tier\na 1.jpg;big cat\nb.jpg;dog"},
        {"x.csv": "sep=,\nPets of 2024,\na 1,big cat\nb,dog"},
        {"x.tsv": "big cat\ta 1.jpg\ndog\tb.jpg"},
        {"labels.txt": "a 1.jpg big cat\n\nb.jpg   dog\n"},
        {"train.txt": "a 1.jpg 0\nb.jpg 1\n", "synsets.txt": "big cat\ndog\n"},
        {"_classes.csv": "filename, dog, big cat\na 1.jpg, 0, 1\nb.jpg, 1, 0"},
    ],
)
def test_labels_from_a_list(tmp_path, files):
    found = converted(tmp_path, ["images/a 1.jpg", "images/b.jpg"], files)
    assert found == {("train", "a 1.jpg"): ("big cat", 0), ("train", "b.jpg"): ("dog", 1)}
    assert not read_issues(tmp_path / "out")


@pytest.mark.parametrize(
    ("heading", "cells"),
    [("kind_id", "{1}"), ("width,height,url", "{0},{0},u{0}"), ("camera", "left")],
)
def test_a_column_that_adds_nothing_is_no_rival(tmp_path, heading, cells):
    rows = (f"{n}.jpg,{cells.format(n, n % 2)},{'ab'[n % 2]}\n" for n in range(4))
    found = converted(tmp_path, FOUR, {"x.csv": f"file,{heading},kind\n{''.join(rows)}"})
    assert summary(found) == {"train": "a a b b"}


def test_a_listed_image_is_not_taken_from_another_class(tmp_path):
    files = {"x.csv": "path,label\ncat/1.jpg,cat\ncat/2.jpg,cat\ndog/1.jpg,dog"}
    names = ["cat/1.jpg", "dog/1.jpg", "dog/2.jpg"]
    assert len(converted(tmp_path, names, files, annotations=tmp_path / "in/x.csv")) == 2
    codes = {issue["code"] for issue in read_issues(tmp_path / "out")}
    assert codes == {"image_missing", "annotation_missing"}


@pytest.mark.parametrize(("other", "label"), [("100", "cat"), ("7", None)])
def test_ids_that_lost_their_zeros(tmp_path, other, label):
    files = {"labels.csv": "id,label\n7,cat\n100,dog"}
    found = converted(tmp_path, ["007.jpg", "100.jpg", f"{other}.jpg"], files)
    assert found.get(("train", "007.jpg"), [None])[0] == label


@pytest.mark.parametrize("folder", ["images", "n02"])
def test_tiny_imagenets_val_is_labelled_by_its_list_or_its_folders(tmp_path, folder):
    names = ["train/n01/images/n01_0.JPEG", "train/n02/images/n02_0.JPEG", f"val/{folder}/v.JPEG"]
    files = {"val/val_annotations.txt": "v.JPEG\tn02\t0\t32\t44\t62\n"}
    found = converted(tmp_path, names, files)
    assert [label for (split, _), label in found.items() if split == "val"] == [("n02", 1)]
    assert len(found) == 3


@pytest.mark.parametrize(
    "folders", [("train/train", "test/test"), ("skin_images_part_1", "skin_images_part_2")]
)
def test_a_submission_labels_nothing(tmp_path, folders):
    names = [f"{folders[0]}/a.jpg", f"{folders[0]}/b.jpg", f"{folders[1]}/c.jpg"]
    files = {"train.csv": "id,label\na,cat\nb,dog", "sample_submission.csv": "id,label\nc,cat"}
    assert sorted(converted(tmp_path, names, files).values()) == [("cat", 0), ("dog", 1)]
    codes = {issue["code"] for issue in read_issues(tmp_path / "out")}
    assert codes == {"file_ignored", "annotation_missing"}


def test_a_json_list_of_classes_labels_nothing(tmp_path):
    files = {"map.json": '[{"id": 0, "label": "cat"}, {"id": 1, "label": "dog"}]'}
    assert len(converted(tmp_path, ["cat.1.jpg", "dog.1.jpg"], files)) == 2


@pytest.mark.parametrize(
    ("files", "readings"),
    [
        (
            {
                "labels.csv": "".join(
                    f"images/{i}.jpg  {i % 2}.0     {x}\n"
                    for i, x in enumerate(["mono", "mono", "poly", "poly"])
                )
            },
            ["0.0 0.0 1.0 1.0", "mono mono poly poly"],
        ),
        (
            {
                "train.csv": "id,species,margin\n0,Acer,.1\n1,Tilia,.2\n2,Acer,.3\n3,Acer,.4",
                "test.csv": "id,margin\n4,1",
            },
            ["Acer Acer Acer Tilia"],
        ),
        (
            {"a.csv": "id,label\n0,x\n1,y\n2,y", "b.csv": "id,label\n0,y\n1,x\n2,x"},
            ["x y y", "x x y"],
        ),
    ],
    ids=["no heading", "no known heading", "two lists"],
)
def test_several_columns_or_lists_are_asked_about(tmp_path, files, readings):
    source = make(tmp_path, [*FOUR, "images/4.jpg"], files)
    assert answered(source, None)[1] == [{"train": reading} for reading in readings]


def test_a_row_with_two_labels_is_rejected(tmp_path):
    files = {"train_list.txt": "images\\0.jpg 2 1\nimages\\1.jpg 0\nimages\\2.jpg 1"}
    files["labels.txt"] = "ok\nscratch\ndent"
    assert summary(converted(tmp_path, FOUR[:3], files)) == {"train": "ok scratch"}
    assert codes(tmp_path) == ["annotation_malformed"]


def test_a_split_column_is_read_and_other_columns_and_blank_labels_are_reported(tmp_path):
    rows = "img,tag,usage,by\n0.jpg,cat,train,a\n1.jpg,dog,train,b\n2.jpg,cat,val,a\n3.jpg,,test,b"
    assert summary(converted(tmp_path, FOUR, {"x.csv": rows})) == {"train": "cat dog", "val": "cat"}
    assert codes(tmp_path) == ["annotation_missing", "field_ignored"]


@pytest.mark.parametrize("lines", ["{}.jpg", "{}.jpg,{}"], ids=["names", "names and labels"])
def test_lists_of_splits_divide_a_list_of_all(tmp_path, lines):
    def listed(*ids):
        return "\n".join(lines.format(id, "ab"[id % 2]) for id in ids)

    files = {
        "labels.csv": "id,label\n0,a\n1,b\n2,a\n3,b",
        "train.txt": listed(0, 1, 2),
        "val.txt": listed(3),
    }
    assert summary(converted(tmp_path, FOUR, files)) == {"train": "a a b", "val": "b"}


@pytest.mark.parametrize("ending", ["", ".jpg 7"])
def test_lists_of_splits_divide_class_folders(tmp_path, ending):
    train = [f"cat/0{ending}", f"cat/1{ending}", f"dog/0{ending}".replace("7", "8")]
    files = {
        "meta/train.txt": "\n".join(train),
        "meta/test.txt": f"dog/1{ending}".replace("7", "8"),
    }
    found = converted(tmp_path, filled("images/cat", "images/dog"), files)
    assert summary(found) == {"train": "cat cat dog", "test": "dog"}


def test_another_machines_folders_may_be_named_like_the_datasets(tmp_path):
    names = [*filled("data/cat", "data/dog"), "test/a.jpg", "test/b.jpg"]
    rows = [f"/home/test/pets/{x} {k}" for x, k in zip(names, "001101", strict=True)]
    files = {"data/train.txt": "\n".join(rows[:4]), "data/val.txt": "\n".join(rows[4:])}
    found = converted(tmp_path, names, files | {"data/classes.txt": "cat\ndog"})
    assert summary(found) == {"train": "cat cat dog dog", "val": "cat dog"}


def test_folders_and_a_list_that_disagree_are_asked_about(tmp_path):
    files = {"x.csv": "path,ill\nscans/0.jpg,no\nscans/1.jpg,yes\nshots/0.jpg,no\nshots/1.jpg,no"}
    _, readings = answered(make(tmp_path, filled("scans", "shots"), files))
    assert readings == [{"train": "scans scans shots shots"}, {"train": "no no no yes"}]


def test_a_list_that_agrees_with_the_folders_is_not_needed(tmp_path):
    files = {"x.csv": "by,kind,img\na,cat,0.jpg\nb,cat,1.jpg\na,dog,0.jpg\nb,dog,1.jpg"}
    assert summary(converted(tmp_path, filled("cat", "dog"), files)) == {"train": "cat cat dog dog"}
    assert codes(tmp_path) == ["file_ignored"]


@pytest.mark.parametrize(
    "content", [b"image,label\ncat_1.jpg,caf\xe9", b'image,label\ncat_1.jpg,"a']
)
def test_a_broken_list_is_named_and_not_passed_over(tmp_path, content):
    with pytest.raises(DatasetError, match=r"x\.csv"):
        converted(tmp_path, ["cat_1.jpg", "dog_1.jpg"], {"x.csv": content})


def test_the_column_that_test_lacks_is_the_label_only_beside_measurements(tmp_path):
    def lists(heading, *cells):
        rows = (f"{n},{cells[n % 2]},{('oak', 'elm')[n // 2]}\n" for n in range(4))
        train = f"id,{heading},kind_of_tree\n{''.join(rows)}"
        return {"train.csv": train, "test.csv": f"id,{heading}\n4,{cells[0]}\n5,{cells[1]}\n"}

    names = [f"images/{n}.jpg" for n in range(6)]
    found = converted(tmp_path, names, lists("margin", 0.5, 0.25))
    assert summary(found) == {"train": "elm elm oak oak"}
    assert len(answered(make(tmp_path, names, lists("season", "dry", "wet")))[1]) == 2


def test_ids_may_lack_a_prefix_that_every_file_has(tmp_path):
    files = {"labels.csv": "id,mood\n01,glad\n02,sad"}
    found = converted(tmp_path / "padded", ["Sprite-01.jpg", "Sprite-02.jpg"], files, format=None)
    assert found["train", "Sprite-02.jpg"] == ("sad", 1)
    source = make(tmp_path, ["img1.jpg", "img2.jpg"], {"labels.csv": "id,mood\n1,glad\n2,sad"})
    doubt, [reading] = answered(source, None)
    assert ("img1.jpg" in doubt, reading) == (True, {"train": "glad sad"})


def test_a_tables_row_numbers_cast_no_doubt_on_class_folders(tmp_path):
    names = [f"{name}/img{n}.jpg" for name in ("cat", "dog") for n in (1, 2)]
    found = converted(tmp_path, names, {"runs.csv": "id,model\n1,vgg\n2,vit"}, format=None)
    assert summary(found) == {"train": "cat cat dog dog"}


def test_a_test_list_with_other_labels_than_the_folders_is_asked_about(tmp_path):
    names = [*filled("raw/mtb", "raw/road", count=3), "bikes_test/a.jpg", "bikes_test/b.jpg"]
    source = make(tmp_path, names, {"bikes_test/x.csv": "filename,class\na.jpg,0\nb.jpg,1"})
    _, answers = asked(None, source)
    found = [records(source, **flags).get(("test", "bikes_test/a.jpg")) for flags in answers]
    assert found == [("mtb", 0), ("road", 1), None]
    (source / "classes.txt").write_text("road\nmtb")
    assert records(source)["test", "bikes_test/a.jpg"] == ("road", 0)


PETS = filled("images/cat", "images/dog", count=3)


def listing(heading, cells, separator=","):
    rows = (separator.join((x, x.split("/")[1], y)) for x, y in zip(PETS, cells, strict=True))
    return "\n".join([heading, *rows])


@pytest.mark.parametrize(
    ("files", "held_out"),
    [
        ({"x.csv": listing("path,label,is_valid", ["False", "False", "True"] * 2)}, "val"),
        ({"x.csv": listing("path,label,Is Training", "110110")}, "test"),
        ({"x.csv": listing("path,label,is_test", "001001")}, "test"),
        (
            {
                "images.txt": "".join(f"{n} {x[7:]}\n" for n, x in enumerate(PETS, 1)),
                "train_test_split.txt": "".join(f"{n} {x}\n" for n, x in enumerate("110110", 1)),
            },
            "test",
        ),
    ],
)
@pytest.mark.parametrize("home", ["", "pets/"])
def test_codes_give_splits(tmp_path, files, held_out, home):
    found = converted(tmp_path, [home + x for x in PETS], {home + x: files[x] for x in files})
    assert summary(found) == {"train": "cat cat dog dog", held_out: "cat dog"}
    assert "file_ignored" not in codes(tmp_path)
    pinned = tmp_path / "pinned.json"
    pinned.write_bytes((tmp_path / "out/layout.json").read_bytes())
    assert records(tmp_path / "in", layout=pinned) == found


def test_a_partition_numbers_the_usual_splits(tmp_path):
    files = {"list_eval_partition.txt": "".join(map("{} {}\n".format, PETS, "001002"))}
    found = summary(converted(tmp_path, PETS, files))
    assert found == {"train": "cat cat dog dog", "val": "cat", "test": "dog"}


@pytest.mark.parametrize(
    ("heading", "cells"), [("is_valid", "110110"), ("split", "012012"), ("is_testable", "001001")]
)
def test_other_codes_give_none(tmp_path, heading, cells):
    files = {"x.csv": listing(f"path,label,{heading}", cells)}
    assert list(summary(converted(tmp_path, PETS, files))) == ["train"]


def test_of_several_views_the_first_is_the_image(tmp_path):
    names = [f"images/{view}{n}.jpg" for view in ("m", "a") for n in range(3)] + ["images/a3.jpg"]
    rows = "".join(f"m{n}.jpg,a{n}.jpg,{'xy'[n % 2]}\n" for n in range(4))
    files = {"x.csv": "front,side,label\n" + rows}
    found = converted(tmp_path, names, files, label_column="label", max_rejected=1)
    assert sorted(name for _, name in found) == ["m0.jpg", "m1.jpg", "m2.jpg"]


def test_captions_that_agree_with_the_names_are_not_dropped(tmp_path):
    names = [f"{pet}_{n}.jpg" for pet in ("cat", "dog") for n in range(4)]
    rows = "".join(f'{{"file_name": "{x}", "text": "a {x[:3]}"}}\n' for x in names)
    doubt, _ = asked(None, make(tmp_path, names, {"metadata.jsonl": rows}))
    assert "metadata.jsonl" in doubt


def test_a_lone_column_named_like_a_split_is_the_label(tmp_path):
    rows = "".join(f"{name},{n % 2}\n" for n, name in enumerate(FOUR))
    found = converted(tmp_path, FOUR, {"x.csv": "image,is_train\n" + rows})
    assert summary(found) == {"train": "0 0 1 1"}
