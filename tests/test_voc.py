"""Real VOC datasets' faults, and the right result for each."""

import json
import os

import pytest

from beam_tfrec import DatasetError
from tests.datasets import coco_json
from tests.helpers import (
    by_filename,
    convert,
    picture,
    pixel_boxes,
    read_faults,
    voc_files,
    write,
    xml,
)

DOG = ("dog", 8, 6, 32, 24)
GOOD = {"good.jpg": picture(99), "good.xml": xml("good.jpg")}


@pytest.fixture
def outcome(tmp_path):
    """Convert some files; gives each split's boxes by file name, and the findings on samples."""

    def run(files, **options):
        output = tmp_path / "out"
        options.setdefault("max_rejected", "100%")
        manifest = convert("voc", write(tmp_path / "in", files), output, **options)
        counts = manifest["samples"]
        assert counts["found"] == counts["written"] + counts["rejected"] + counts["skipped"]
        splits = {
            split: {name: pixel_boxes(x) for name, x in by_filename(output, split).items()}
            for split in manifest["splits"]
        }
        files = manifest["files"]
        assert files["found"] == files["used"] + sum(files["unused"].values())
        return splits, [x for x in read_faults(output) if x["code"] != "file_ignored"]

    return run


def codes(issues):
    return sorted((issue["code"], issue["source"]) for issue in issues)


@pytest.mark.parametrize(
    ("annotations", "images"),
    [
        ("VOCdevkit/VOC2012/Annotations", "VOCdevkit/VOC2012/JPEGImages"),
        ("annotations", "images"),
        ("xmls", "Photos"),
        ("labels_v2", "camera 7"),
        ("annotations/xmls", "images"),
        (".", "."),
        ("data [1]", "data [1]"),
    ],
)
def test_layouts_are_recognised(outcome, annotations, images):
    files = {f"{annotations}/a.xml": xml(), f"{images}/a.jpg": picture()}
    assert outcome(files) == ({"train": {"a.jpg": [DOG]}}, [])


def test_an_annotation_takes_the_image_of_its_own_split(outcome):
    files = {}
    for seed, split in enumerate(("train", "valid", "test")):
        files |= {
            f"{split}/1.jpg": picture(seed),
            f"{split}/1.xml": xml("1.jpg", [(split, *DOG[1:])]),
        }
    splits, issues = outcome(files)
    assert {name: x["1.jpg"][0][0] for name, x in splits.items()} == {
        "train": "train",
        "val": "valid",
        "test": "test",
    }
    assert not issues


@pytest.mark.parametrize(("one", "other"), [("train", "test"), ("VOC2007", "VOC2012")])
def test_a_missing_image_is_not_taken_from_elsewhere(outcome, one, other):
    files = {f"{top}/{name}": data for top in (one, other) for name, data in voc_files(3).items()}
    del files[f"{one}/JPEGImages/0001.jpg"]
    _, issues = outcome(files)
    assert ("image_missing", f"{one}/Annotations/0001.xml") in codes(issues)


def test_every_year_of_a_devkit_is_read_with_its_own_lists(outcome):
    files = {}
    for year, split, name in (("2007", "test", "cat"), ("2012", "train", "dog")):
        top = f"VOCdevkit/VOC{year}"
        files[f"{top}/Annotations/a.xml"] = xml(boxes=[(name, *DOG[1:])])
        files[f"{top}/JPEGImages/a.jpg"] = picture(int(year))
        files[f"{top}/SegmentationClass/a.png"] = picture(format="PNG")
        files[f"{top}/ImageSets/Main/{split}.txt"] = "a\n"
    expected = {"train": {"a.jpg": [DOG]}, "test": {"a.jpg": [("cat", *DOG[1:])]}}
    assert outcome(files) == (expected, [])


def test_frames_of_many_videos_keep_their_own_boxes(tmp_path):
    files = {}
    for video in range(30):
        files[f"JPEGImages/v{video}/1.jpg"] = picture(video)
        files[f"Annotations/v{video}/1.xml"] = xml("1.jpg", [(f"v{video}", *DOG[1:])])
    del files["JPEGImages/v7/1.jpg"]
    files["ImageSets/Main/val.txt"] = "".join(f"v{video}/1\n" for video in range(20))
    convert("voc", write(tmp_path / "in", files), tmp_path / "out")
    found = {name: pixel_boxes(x)[0][0] for name, x in by_filename(tmp_path / "out", "val").items()}
    assert found == {f"v{video}/1.jpg": f"v{video}" for video in range(20) if video != 7}


def test_clutter_is_passed_over(outcome):
    clutter = [".DS_Store", "._good.xml", "__MACOSX/good.xml", ".ipynb_checkpoints/good.xml"]
    files = GOOD | dict.fromkeys([*clutter, "Thumbs.db", "README", "README.txt"], b"\0\5junk")
    assert outcome(files) == ({"train": {"good.jpg": [DOG]}}, [])


@pytest.mark.parametrize(
    "name", ["A.JPG", "a.jpeg", "a b.jpg", "a%20b.jpg", "a[1].jpg", "a.b.c.jpg", "图片.jpg"]
)
def test_names_are_read_as_they_are(outcome, name):
    stem = name.rpartition(".")[0]
    files = {name: picture(), f"{stem}.XML": xml(name), "ImageSets/Main/val.txt": f"{stem}\n"}
    assert outcome(files) == ({"val": {name: [DOG]}}, [])


def test_a_name_that_is_not_utf8_converts(outcome):
    stem = os.fsdecode("图片".encode("gbk"))
    splits, _ = outcome({f"{stem}.jpg": picture(), f"{stem}.xml": xml("")})
    assert list(splits["train"].values()) == [[DOG]]


def test_linked_folders_are_followed_but_not_in_circles(outcome, tmp_path):
    write(tmp_path / "elsewhere", {"a.jpg": picture()})
    root = write(tmp_path / "in", {"Annotations/a.xml": xml()})
    (root / "JPEGImages").symlink_to(tmp_path / "elsewhere")
    (root / "Annotations/loop").symlink_to(root)
    assert outcome({}) == ({"train": {"a.jpg": [DOG]}}, [])


@pytest.mark.parametrize("tag", ["a.png", "a", " a.jpg ", r"C:\Users\x\a.jpg", "gone.jpg", ""])
def test_a_useless_filename_tag_gives_way_to_the_stem(outcome, tag):
    splits, issues = outcome({"a.jpg": picture(), "a.xml": xml(tag)})
    assert splits == {"train": {"a.jpg": [DOG]}}
    assert {issue["action"] for issue in issues} <= {"noted"}


def test_renamed_files_are_told_apart_by_size(outcome):
    splits, issues = outcome(
        {
            "a.jpg": picture(1, (64, 48)),
            "b.jpg": picture(2, (50, 90)),
            "a.xml": xml("b.jpg", [("was a", *DOG[1:])], (50, 90)),
            "b.xml": xml("a.jpg", [("was b", *DOG[1:])], (64, 48)),
        }
    )
    assert {name: x[0][0] for name, x in splits["train"].items()} == {
        "a.jpg": "was b",
        "b.jpg": "was a",
    }
    assert codes(issues) == [("image_by_size", "a.xml"), ("image_by_size", "b.xml")]


def test_the_stem_wins_where_both_sizes_agree(outcome):
    splits, issues = outcome(GOOD | {"a.jpg": picture(), "a.xml": xml("good.jpg", [])})
    assert splits == {"train": {"a.jpg": [], "good.jpg": [DOG]}}
    assert codes(issues) == [("filename_ignored", "a.xml")]


def test_the_tag_serves_where_the_stem_names_nothing(outcome):
    splits, issues = outcome({"photo.jpg": picture(), "7.xml": xml("photo.jpg")})
    assert splits == {"train": {"photo.jpg": [DOG]}}
    assert codes(issues) == [("image_borrowed", "7.xml")]


def test_the_tag_does_not_take_another_annotations_image(outcome):
    splits, issues = outcome(GOOD | {"lost.xml": xml("good.jpg", [("cat", 1, 2, 3, 4)])})
    assert splits == {"train": {"good.jpg": [DOG]}}
    assert codes(issues) == [("image_missing", "lost.xml")]


def test_the_tag_decides_between_extensions(outcome):
    files = {"10.jpg": picture(1), "10.png": picture(2, format="PNG"), "10.xml": xml("10.png")}
    splits, issues = outcome(files)
    assert splits == {"train": {"10.png": [DOG]}}
    assert codes(issues) == [("annotation_missing", "10.jpg")]


def test_copies_that_fit_equally_are_one_image(outcome):
    files = {"10.jpg": picture(1), "10.jpeg": picture(1), "10.xml": xml("")}
    assert outcome(files) == ({"train": {"10.jpeg": [DOG]}}, [])


def test_two_images_that_fit_equally_are_not_guessed_between(outcome):
    files = {"10.jpg": picture(1), "10.png": picture(2, format="PNG"), "10.xml": xml("")}
    assert codes(outcome(GOOD | files)[1]) == [("image_ambiguous", "10.xml")]


@pytest.mark.parametrize(
    "path", ["../secret.jpg", "{}/secret.jpg", "http://127.0.0.1:9/secret.jpg"]
)
def test_a_path_outside_the_input_is_never_opened(outcome, tmp_path, path):
    write(tmp_path, {"secret.jpg": picture()})
    splits, issues = outcome(GOOD | {"a.xml": xml(path.format(tmp_path))})
    assert list(splits["train"]) == ["good.jpg"]
    assert codes(issues) == [("image_missing", "a.xml")]


def test_split_lists_as_people_save_them(outcome):
    lists = {
        "train": "\ufeff0000  1\r\n\r\n0001.jpg -1\r\n0000 1\r\nlost\r\n",
        "val": "C:\\data\\JPEGImages\\0002.jpg\n".encode("utf-16"),
        "trainval": "0000\n0001\n0002\n",
        "test": "",
        "dog_train": "0003  1\n",
    }
    files = voc_files(4) | {f"ImageSets/Main/{name}.txt": x for name, x in lists.items()}
    splits, issues = outcome(files)
    assert {name: sorted(x) for name, x in splits.items()} == {
        "train": ["0000.jpg", "0001.jpg"],
        "val": ["0002.jpg"],
    }
    assert codes(issues) == [
        ("files_missing", "ImageSets/Main/train.txt"),
        ("not_listed", "Annotations/0003.xml"),
    ]


@pytest.mark.parametrize(
    ("subset", "split"),
    [("default", "train"), ("Train", "train"), ("validation", "val"), ("by_day", "by_day")],
)
def test_per_class_lists_of_any_subset_are_not_splits(outcome, subset, split):
    lists = {subset: "0000\n0001\n", f"cat_{subset}": "0000  1\n", f"big_dog_{subset}": "0000 -1\n"}
    files = voc_files(2) | {f"ImageSets/Main/{name}.txt": x for name, x in lists.items()}
    assert outcome(files) == ({split: {"0000.jpg": [("cat", *DOG[1:])], "0001.jpg": [DOG]}}, [])


def test_per_class_lists_give_the_splits_where_nothing_else_does(outcome):
    lists = {
        "cat_train": "0000.jpg 1\n0001.jpg -1\nlost.jpg 1\n",
        "train_train": "0000.jpg -1\n0001.jpg 1\nlost.jpg -1\n",
        "cat_val": "0002.jpg 1\n",
        "train_val": "0002.jpg -1\n0003.jpg 1\n",
    }
    files = voc_files(4) | {f"ImageSets/Main/{name}.txt": x for name, x in lists.items()}
    splits, issues = outcome(files)
    assert {name: sorted(x) for name, x in splits.items()} == {
        "train": ["0000.jpg", "0001.jpg"],
        "val": ["0002.jpg", "0003.jpg"],
    }
    assert codes(issues) == [("files_missing", "ImageSets/Main/cat_train.txt")]


def test_per_class_lists_of_one_subset_leave_nothing_out(outcome):
    splits, issues = outcome(voc_files(2) | {"ImageSets/Main/cat_train.txt": "0000 1\n"})
    assert (sorted(splits["train"]), issues) == (["0000.jpg", "0001.jpg"], [])


def test_a_list_named_for_a_class_alone_is_no_split(outcome):
    lists = {"cat": "0000.jpg 1\n0001.jpg -1\n", "dog": "0000.jpg -1\n0001.jpg 1\n"}
    files = voc_files(2) | {f"ImageSets/Main/{name}.txt": x for name, x in lists.items()}
    splits, issues = outcome(files)
    assert (list(splits), sorted(splits["train"]), issues) == (
        ["train"],
        ["0000.jpg", "0001.jpg"],
        [],
    )


def test_a_list_among_the_annotations_may_name_an_image_that_has_none(outcome):
    files = {"annotations/train.txt": "a\nb\nlost\n", "annotations/xmls/a.xml": xml("a.jpg")}
    splits, issues = outcome(files | {"images/a.jpg": picture(1), "images/b.jpg": picture(2)})
    assert splits == {"train": {"a.jpg": [DOG]}}
    assert codes(issues) == [
        ("annotation_missing", "images/b.jpg"),
        ("files_missing", "annotations/train.txt"),
    ]


def test_a_trimap_does_not_stand_in_for_its_image(outcome):
    files = {"xmls/a.xml": xml("a.jpg"), "trimaps/a.png": picture(format="PNG")}
    splits, issues = outcome(files | {"xmls/b.xml": xml("b.jpg"), "images/b.jpg": picture(2)})
    assert splits == {"train": {"b.jpg": [DOG]}}
    assert codes(issues) == [("image_missing", "xmls/a.xml")]


def test_a_split_with_no_annotations_is_left_out(outcome):
    lists = {"ImageSets/Main/train.txt": "0000\n", "ImageSets/Main/test.txt": "x\ny\n"}
    splits, issues = outcome(voc_files(1) | lists | {"JPEGImages/x.jpg": picture(5)})
    assert list(splits) == ["train"]
    assert {issue["action"] for issue in issues} == {"skipped"}
    assert len(issues) == 2


def test_classes_come_from_every_split_whichever_is_chosen(tmp_path):
    lists = {"ImageSets/Main/train.txt": "0000\n", "ImageSets/Main/val.txt": "0001\n"}
    source = write(tmp_path / "in", voc_files(2) | lists)
    manifest = convert("voc", source, tmp_path / "out", splits="val")
    assert list(manifest["splits"]) == ["val"]
    assert by_filename(tmp_path / "out", "val")["0001.jpg"]["image/object/class/label"] == [2]
    with pytest.raises(DatasetError, match=r"no annotations for test.*train, val"):
        convert("voc", source, tmp_path / "other", splits="test")


def test_an_image_in_two_splits_is_written_to_both_and_noted(outcome):
    files = {f"{split}/{name}": data for split in ("train", "test") for name, data in GOOD.items()}
    splits, [issue] = outcome(files)
    assert splits["train"] == splits["test"] == {"good.jpg": [DOG]}
    assert issue["code"] == "duplicate_across_splits"


BOX = "<bndbox><ymax>24</ymax><xmax> 32 </xmax><ymin>6</ymin><xmin>8.0</xmin></bndbox>"
SIZE = "<size><depth>3</depth><height>48</height><width>64</width></size>"
CAFE = f"<annotation>{SIZE}<object><name>café</name>{BOX}</object></annotation>"
EDGES = "<xmin>1</xmin><ymin>1</ymin><xmax>3</xmax><ymax>3</ymax>"
PART = f"<part><name>hand</name><bndbox>{EDGES}</bndbox></part>"


@pytest.mark.parametrize(
    "content",
    [
        CAFE,
        "\ufeff" + CAFE,
        CAFE.encode("utf-16"),
        f'<?xml version="1.0" encoding="ISO-8859-1"?>{CAFE}'.encode("latin1"),
        f'<?xml version="1.0" encoding="GBK"?>{CAFE}'.encode("gbk"),
        f'\n<?xml version="1.0"?>{CAFE}',
        CAFE.replace("<annotation>", '<annotation xmlns="urn:x" verified="yes"><!-- x --><x/>'),
        CAFE.replace("xmin", "Xmin").replace("object", "Object"),
        CAFE.replace("<object>", "<objects><object>").replace("</object>", "</object></objects>"),
        CAFE.replace("<name>", f"{PART}<name>\n "),
        CAFE.replace("</object>", f"{PART}</object>"),
        CAFE.replace("8.0", "8,0"),
    ],
)
def test_xml_is_read_by_name_from_bytes(outcome, content):
    expected = {"train": {"a.jpg": [("café", *DOG[1:])]}}
    assert outcome({"a.jpg": picture(), "a.xml": content}) == (expected, [])


@pytest.mark.parametrize(
    ("tags", "expected"),
    [
        ("", (0, 0, b"Unspecified")),
        (
            "<pose/><truncated></truncated><difficult>Unspecified</difficult>",
            (0, 0, b"Unspecified"),
        ),
        ("<pose>Left</pose><truncated>True</truncated><difficult> 1 </difficult>", (1, 1, b"Left")),
    ],
)
def test_flags_take_their_plain_meaning(tmp_path, tags, expected):
    content = xml(boxes=[("dog", 8.25, 6, 32, 24)]).replace("<name>", f"{tags}<name>")
    convert("voc", write(tmp_path / "in", {"a.jpg": picture(), "a.xml": content}), tmp_path / "out")
    record = by_filename(tmp_path / "out")["a.jpg"]
    assert (
        tuple(record[f"image/object/{x}"][0] for x in ("difficult", "truncated", "view"))
        == expected
    )
    assert record["image/object/bbox/xmin"] == [8.25 / 64]
    assert record["image/object/area"] == [23.75 * 18]


@pytest.mark.parametrize(
    ("content", "boxes", "code"),
    [
        (xml(boxes=[]), [], None),
        (xml(boxes=[DOG, ("dog", 5, 5, 5, 9)]), [DOG], "box_empty"),
        (xml(boxes=[("dog", 32, 24, 8, 6)]), [DOG], "box_swapped"),
        (xml(boxes=[("dog", -4, 6, 70, 24)]), [("dog", 0, 6, 64, 24)], "box_clipped"),
        (xml(boxes=[("dog", -0.4, 6, 64.9, 24)]), [("dog", 0, 6, 64, 24)], None),
        (xml(size=(0, 0)), [DOG], "size_missing"),
        (xml(size=None), [DOG], "size_missing"),
        (xml(boxes=[("dog", 80, 60, 320, 240)], size=(640, 480)), [DOG], "size_scaled"),
    ],
)
def test_one_sensible_reading_is_repaired(outcome, content, boxes, code):
    splits, issues = outcome({"a.jpg": picture(), "a.xml": content})
    assert splits == {"train": {"a.jpg": boxes}}
    assert codes(issues) == ([(code, "a.xml")] if code else [])
    assert all(issue["action"] == "repaired" for issue in issues)


BOMB = "".join(f'<!ENTITY e{i + 1} "{f"&e{i};" * 10}">' for i in range(9))


@pytest.mark.parametrize(
    ("content", "code", "says"),
    [
        (xml()[:-30], "annotation_malformed", "line 5"),
        ("", "annotation_malformed", "empty"),
        (
            xml(boxes=[DOG, ("dog", "NaN", 6, 32, 24)]),
            "annotation_malformed",
            "Line 7: xmin is 'NaN'",
        ),
        (xml(boxes=[("dog", 8, "six", 32, 24)]), "annotation_malformed", "ymin is 'six'"),
        (xml(boxes=[("dog", 8, 6, "1,024", 24)]), "annotation_malformed", "comma"),
        (xml().replace("<xmax>32</xmax>", ""), "annotation_malformed", "xmax is missing"),
        (xml().replace("bndbox", "outline"), "annotation_malformed", "no <bndbox>"),
        (xml(boxes=[("", 8, 6, 32, 24)]), "annotation_malformed", "no <name>"),
        (
            '<!DOCTYPE a [<!ENTITY x SYSTEM "good.xml">]>' + xml().replace("dog", "&x;"),
            "annotation_malformed",
            "entity",
        ),
        (
            f'<!DOCTYPE a [<!ENTITY e0 "ha">{BOMB}]>' + xml().replace("dog", "&e9;"),
            "annotation_malformed",
            "entity",
        ),
        ("<annotation>" + "<a>" * 5000 + "</a>" * 5000, "annotation_malformed", "depth"),
        (xml(boxes=[DOG, ("dog", 70, 6, 90, 24)]), "box_outside", "64x48"),
        (xml(boxes=[("dog", 0.1, 0.1, 0.5, 0.5)]), "box_units", "fractions"),
        (xml(size=(48, 64)), "size_mismatch", "48x64"),
    ],
    ids=lambda value: value[:20],
)
def test_anything_else_is_rejected_and_the_rest_go_on(outcome, content, code, says):
    splits, [issue] = outcome(GOOD | {"a.jpg": picture(), "a.xml": content})
    assert list(splits["train"]) == ["good.jpg"]
    assert (issue["code"], issue["action"], issue["source"]) == (code, "rejected", "a.xml")
    assert says in issue["message"]


def test_other_xml_is_skipped(outcome):
    assert codes(outcome(GOOD | {"pom.xml": "<project/>"})[1]) == [("not_an_annotation", "pom.xml")]


def test_globs_in_place_of_input(tmp_path):
    root = write(tmp_path / "set [1]", voc_files(3) | {"JPEGImages/0001.png": b"not matched"})
    options = {"annotations": f"{root}/Ann*/000[01].xml", "images": f"{root}/**/*.JPG"}
    manifest = convert("voc", None, tmp_path / "out", **options)
    assert sorted(by_filename(tmp_path / "out")) == ["0000.jpg", "0001.jpg"]
    assert manifest["samples"]["skipped"] == 1


def test_a_sample_in_no_split_is_said_to_lack_its_image(outcome):
    files = {f"Annotations/{name}.xml": xml(f"{name}.jpg") for name in ("a", "lost")}
    [issue] = outcome(files | {"images/train/a.jpg": picture()})[1]
    assert (issue["source"], issue["action"]) == ("Annotations/lost.xml", "skipped")
    assert "has no image" in issue["message"]


def test_nothing_found_says_what_is_there(tmp_path):
    source = write(
        tmp_path / "in", {"a.jpg": picture(), "instances.json": json.dumps(coco_json(1))}
    )
    with pytest.raises(DatasetError, match=r"Looked for Pascal VOC.*1 like a.jpg.*pipelines.coco"):
        convert("voc", source, tmp_path / "out")
    assert not list((tmp_path / "out").glob("*.*[dn]"))


@pytest.mark.parametrize(("angle", "box"), [("90.0", ("dog", 11, 3, 29, 27)), ("0.0", DOG)])
def test_a_rotated_box_becomes_the_box_around_it(outcome, angle, box):
    attributes = "".join(
        f"<attribute><name>{name}</name><value>{value}</value></attribute>"
        for name, value in (("track_id", 45), ("rotation", angle))
    )
    content = xml().replace("</object>", f"<attributes>{attributes}</attributes></object>")
    splits, issues = outcome({"a.jpg": picture(), "a.xml": content})
    assert splits == {"train": {"a.jpg": [box]}}
    assert codes(issues) == [("box_rotated", "a.xml")] * (box != DOG)


@pytest.mark.parametrize(("angle", "box"), [("1.570796", ("dog", 11, 3, 29, 27)), ("0.0", DOG)])
def test_rolabelimgs_box_is_read_beside_an_upright_one(outcome, angle, box):
    rotated = f"<robndbox><cx>20</cx><cy>15</cy><w>24</w><h>18</h><angle>{angle}</angle></robndbox>"
    content = xml(boxes=[("cat", 1, 2, 3, 4)]).replace(
        "<object>", f"<object><type>robndbox</type><name>dog</name>{rotated}</object><object>"
    )
    splits, issues = outcome({"a.jpg": picture(), "a.xml": content})
    assert splits == {"train": {"a.jpg": [box, ("cat", 1, 2, 3, 4)]}}
    assert codes(issues) == [("box_rotated", "a.xml")] * (box != DOG)


def test_a_missing_sample_that_trainval_lists_too_is_reported_once(outcome):
    lists = {"train": "0000", "val": "0001\ngone", "trainval": "0000\n0001\ngone"}
    _, issues = outcome(voc_files(2) | {f"ImageSets/Main/{x}.txt": lists[x] for x in lists})
    assert codes(issues) == [("files_missing", "ImageSets/Main/val.txt")]


@pytest.mark.parametrize("size", [(32, 24), (50, 50)])
def test_a_copied_annotation_does_not_take_an_unlabelled_test_image(outcome, size):
    files = {"images/train/a.jpg": picture(), "images/train/a.xml": xml()}
    splits, issues = outcome(files | {"Annotations/a.xml": xml(), "test/a.jpg": picture(1, size)})
    assert splits == {"train": {"a.jpg": [DOG]}}
    assert "annotation_repeated" in dict(codes(issues))


def test_the_people_of_voc2012s_other_tasks_do_not_join_test(outcome):
    files = {f"JPEGImages/{name}.jpg": picture(seed) for seed, name in enumerate("atp")}
    files |= {f"Annotations/{name}.xml": xml(f"{name}.jpg") for name in "ap"}
    lists = {"Main/train": "a", "Main/test": "t", "Action/test": "p", "Layout/test": "p 1"}
    splits, issues = outcome(files | {f"ImageSets/{x}.txt": ids for x, ids in lists.items()})
    assert splits == {"train": {"a.jpg": [DOG]}}
    assert ("not_listed", "Annotations/p.xml") in codes(issues)
