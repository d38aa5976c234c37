"""The flags that choose and mend samples."""

import hashlib
from collections import Counter

import pytest

from beam_tfrec import DatasetError, Records, UsageError
from beam_tfrec.transforms import choose
from tests import datasets
from tests.helpers import (
    convert,
    dataset_bytes,
    picture,
    read_issues,
    run,
    shard_bytes,
    voc_files,
    write,
    xml,
)

RATIOS = {"split_ratios": {"train": 0.75, "val": 0.25}}


def names(output, split="train"):
    return sorted(x["image/filename"].decode() for x in Records(output, split))


def classes(manifest):
    return {name: split["classes"] for name, split in manifest["splits"].items()}


def table(tmp_path, heading, rows):
    text = "\n".join([heading, *(",".join(map(str, row)) for row in rows), ""])
    return write(tmp_path / "in", {"rows.csv": text})


@pytest.mark.parametrize("format", datasets.FORMATS)
def test_every_format_is_renamed_limited_and_stratified(format, tmp_path):
    source = write(tmp_path / "in", datasets.FORMATS[format](24))
    options = {"rename_classes": "cat=lynx", "stratify": True} | RATIOS
    manifest = convert(format, source, tmp_path / "a", **options)
    assert classes(manifest) == {"train": {"lynx": 9, "dog": 9}, "val": {"lynx": 3, "dog": 3}}
    assert "'cat' became 'lynx', 12 times" in manifest["findings"]["class_renamed"]["message"]
    limited = convert(format, source, tmp_path / "b", limit=1, **options)
    assert limited["samples"] == {"found": 24, "written": 2, "rejected": 0, "skipped": 22}
    assert limited["classes"] == manifest["classes"]
    assert set(names(tmp_path / "b", "val")) < set(names(tmp_path / "a", "val"))


def test_merged_classes_take_the_id_of_the_one_that_stays(tmp_path):
    files = voc_files(6, ("cat", "dgo", "dog")) | {"classes.txt": "dgo\ncat\ndog\n"}
    source = write(tmp_path / "in", files)
    manifest = convert("voc", source, tmp_path / "out", rename_classes={"dgo": "dog"})
    assert manifest["classes"] == [{"id": 2, "name": "cat"}, {"id": 3, "name": "dog"}]
    assert classes(manifest) == {"train": {"cat": 2, "dog": 4}}
    with pytest.raises(DatasetError, match=r"no sample has 'cow'.*'cat', 'dgo', 'dog'"):
        convert("voc", source, tmp_path / "other", rename_classes="cow=dog")


def test_dropped_objects_are_counted(tmp_path):
    boxes = [(name, 8, 6, 32, 24) for name in ("ant", "bee", "cat")]
    text = xml("a.jpg", boxes).replace("ant</name>", "ant</name><difficult>1</difficult>")
    text = text.replace("bee</name>", "bee</name><truncated>1</truncated>")
    source = write(tmp_path / "in", {"a.xml": text, "a.jpg": picture()})
    manifest = convert("voc", source, tmp_path / "out", drop_objects="difficult,crowd")
    assert classes(manifest) == {"train": {"bee": 1, "cat": 1}}
    assert manifest["findings"]["object_dropped"]["count"] == 1


def test_excluding_takes_names_paths_and_folders_and_clears_rejections(tmp_path):
    files = voc_files(6) | {"JPEGImages/0001.jpg": b"", "Annotations/0002.xml": "<broken"}
    files |= {"JPEGImages/[x].jpg": picture(9), "Annotations/[x].xml": xml("[x].jpg")}
    globs = ("0001.jpg", "Annotations/0002.xml", "*/000[34].*", "[x]", "nothing/")
    source, output = write(tmp_path / "in", files), tmp_path / "out"
    flags = (f"--exclude={glob}" for glob in globs)
    result = run("pipelines.voc", "--input", source, "--output", output, *flags)
    assert "7 found, 2 written, 0 rejected, 5 skipped" in result.stdout, result.stderr
    assert names(output) == ["0000.jpg", "0005.jpg"]
    assert Counter(x["code"] for x in read_issues(output)) == {"excluded": 5, "exclude_unused": 1}


@pytest.mark.parametrize(
    ("format", "glob", "excluded"),
    [
        ("coco", "*(*", 0),
        ("cvat", "I*", 0),
        ("huggingface", "*3", 1),
        ("huggingface", "Row 3", 1),
    ],
)
def test_a_glob_fits_names_and_not_the_wording_of_a_position(tmp_path, format, glob, excluded):
    source = write(tmp_path / "in", datasets.FORMATS[format](6))
    assert convert(format, source, tmp_path / "out", exclude=glob)["samples"]["skipped"] == excluded


def test_a_table_is_excluded_by_its_file(tmp_path):
    source = write(tmp_path / "in", {"a.csv": "n,m\n1,2\n", "b.csv": "n,m\n3,4\n5,6\n"})
    manifest = convert("table", source, tmp_path / "out", exclude="b.csv")
    assert manifest["samples"] == {"found": 3, "written": 1, "rejected": 0, "skipped": 2}


def test_the_copy_in_test_is_kept_else_that_in_val(tmp_path):
    seeds = {"train": (1, 2, 3, 3, 4), "val": (1, 2, 5), "test": (1, 6)}
    files = {
        f"{split}/{'ab'[seed % 2]}/{split}{n}-{seed}.jpg": picture(seed)
        for split, own in seeds.items()
        for n, seed in enumerate(own)
    }
    output = tmp_path / "out"
    manifest = convert("classification", write(tmp_path / "in", files), output, duplicates="drop")
    kept = {split: sorted(int(x[-5]) for x in names(output, split)) for split in seeds}
    assert kept == {"train": [3, 4], "val": [2, 5], "test": [1, 6]}
    assert manifest["findings"]["duplicate_dropped"]["count"] == 4
    assert not any(code.startswith("duplicate_across") for code in manifest["findings"])
    [line] = [x for x in read_issues(output) if x["source"] == "train/b/train0-1.jpg"]
    assert "test/b/test0-1.jpg" in line["message"]


def test_dropping_near_duplicates_leaves_none_to_report(tmp_path):
    def photo(seed, side, quality):
        return picture(seed, (4 * side, 3 * side), quality=quality)

    files = {f"train/{'ab'[n % 2]}/{n}.jpg": photo(n, 64, 95) for n in range(6)}
    files |= {f"test/{'ab'[n % 2]}/small{n}.jpg": photo(n, 48, 70) for n in (0, 1, 9)}
    source = write(tmp_path / "in", files | {"train/a/again.jpg": files["train/a/2.jpg"]})
    found = convert("classification", source, tmp_path / "kept")["findings"]
    assert found["near_duplicate_across_splits"]["count"] == 2
    manifest = convert("classification", source, tmp_path / "out", duplicates="drop_near")
    assert names(tmp_path / "out") == ["a/2.jpg", "a/4.jpg", "b/3.jpg", "b/5.jpg"]
    counts = {code: x["count"] for code, x in manifest["findings"].items()}
    assert counts == {"near_duplicate_dropped": 2, "duplicate_dropped": 1}


def sibling(number, copy):
    return f"p{number}_jpg.rf.{hashlib.md5(bytes([number, copy])).hexdigest()}.jpg"


@pytest.mark.parametrize("is_renamed", [False, True])
@pytest.mark.parametrize("stratify", [False, True])
def test_roboflows_copies_share_a_split(tmp_path, is_renamed, stratify):
    files = {}
    for number, copy in ((number, copy) for number in range(16) for copy in range(3)):
        stem = f"p{number}_{copy}" if is_renamed else sibling(number, copy)[:-4]
        files |= {
            f"{stem}.jpg": picture(3 * number + copy),
            f"{stem}.xml": xml(sibling(number, copy)),
        }
    convert("voc", write(tmp_path / "in", files), tmp_path / "out", stratify=stratify, **RATIOS)
    train, val = ({x.split("_")[0] for x in names(tmp_path / "out", s)} for s in ("train", "val"))
    assert (len(train | val), train & val) == (16, set())


def test_groups_come_from_a_pattern_or_a_lists_column(tmp_path):
    stems = [f"{patient}-{n}" for patient in range(12) for n in range(3)]
    files = {f"images/{stem}.jpg": picture(n) for n, stem in enumerate(stems)}
    rows = (f"{stem}.jpg,{'ab'[n % 2]},{stem[:-2]}\n" for n, stem in enumerate(stems))
    source = write(tmp_path / "in", files | {"list.csv": "image,label,patient\n" + "".join(rows)})
    for output, group_by in ((tmp_path / "a", r"^(\d+)-"), (tmp_path / "b", "patient")):
        convert("classification", source, output, group_by=group_by, **RATIOS)
        train, val = ({x.split("-")[0] for x in names(output, s)} for s in ("train", "val"))
        assert (len(train | val), train & val) == (12, set())
    with pytest.raises(DatasetError, match="gives no sample a group"):
        convert("classification", source, tmp_path / "c", group_by=r"^(x+)", **RATIOS)


def test_rare_objects_are_stratified_too(tmp_path):
    files = voc_files(40, ("dog",))
    for index in range(4):
        boxes = [("dog", 8, 6, 32, 24), ("owl", 30, 20, 60, 40)]
        files[f"Annotations/{index:04d}.xml"] = xml("", boxes)
    manifest = convert(
        "voc", write(tmp_path / "in", files), tmp_path / "out", stratify=True, **RATIOS
    )
    assert classes(manifest) == {"train": {"dog": 30, "owl": 3}, "val": {"dog": 10, "owl": 1}}


@pytest.mark.parametrize("bucket", [100, 400_000])
def test_a_table_is_chosen_from_alike_by_any_workers(tmp_path, monkeypatch, bucket):
    monkeypatch.setattr(choose, "_TICKETS_A_BUCKET", bucket)
    rows = [(n % 400, n % 400 // 4, "ill" if n % 400 < 80 else "well") for n in range(500)]
    source = table(tmp_path, "visit,patient,state", rows)
    options = {"duplicates": "drop", "group_by": "patient", "label_column": "state"} | RATIOS
    manifest = convert("table", source, tmp_path / "a", stratify=True, **options)
    convert("table", source, tmp_path / "b", stratify=True, direct_num_workers=3, **options)
    assert dataset_bytes(tmp_path / "a") == dataset_bytes(tmp_path / "b")
    assert manifest["samples"] == {"found": 500, "written": 400, "rejected": 0, "skipped": 100}
    train, val = (list(Records(tmp_path / "a", split)) for split in ("train", "val"))
    assert {x["patient"] for x in train}.isdisjoint(x["patient"] for x in val)
    slack = 0 if bucket > 500 else 12  # half a group for each bucket
    assert abs(sum(x["state"] == b"ill" for x in val) - 20) <= slack
    assert abs(len(val) - 100) <= 2 * slack


def test_a_limit_is_a_seeded_choice_of_rows(tmp_path):
    source = table(tmp_path, "n,m", [(n, 1) for n in range(1000)])
    chosen = []
    for seed in (0, 1):
        convert("table", source, tmp_path / str(seed), limit=50, seed=seed, num_shards=4)
        chosen.append({x["n"] for x in Records(tmp_path / str(seed))})
        assert len(shard_bytes(tmp_path / str(seed))) == 4
    assert [len(x) for x in chosen] == [50, 50]
    assert len(chosen[0] & chosen[1]) < 15
    assert 350 < sum(chosen[0]) / 50 < 650


def test_resplitting_pools_every_split_once(tmp_path):
    lists = {"train": range(12), "val": range(10, 14), "test": range(14, 16)}
    files = {f"ImageSets/Main/{x}.txt": "\n".join(f"{n:04d}" for n in y) for x, y in lists.items()}
    source = write(tmp_path / "in", voc_files(16) | files)
    manifest = convert("voc", source, tmp_path / "out", resplit=True, **RATIOS)
    assert (list(manifest["splits"]), manifest["samples"]["written"]) == (["train", "val"], 16)
    assert len({*names(tmp_path / "out"), *names(tmp_path / "out", "val")}) == 16


def test_a_finding_can_fail_the_run_and_an_up_to_date_one(tmp_path):
    files = voc_files(3) | {"Annotations/0001.xml": xml("0001.jpg", [("cat", 8, 6, 99, 24)])}
    source = write(tmp_path / "in", files)
    for _ in range(2):
        with pytest.raises(
            DatasetError, match=r"--fail_on names box_clipped.*Annotations/0001.xml"
        ):
            convert("voc", source, tmp_path / "out", fail_on=["box_empty", "box_clipped"])
        convert("voc", source, tmp_path / "out", fail_on="box_empty")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"fail_on": "box_cliped"}, "try box_clipped"),
        ({"stratify": True}, "needs --split_ratios"),
        ({"stratify": True} | RATIOS, "needs --label_column"),
        ({"group_by": "who"} | RATIOS, "has no column who. It has n, m"),
    ],
)
def test_wrong_use_is_explained(tmp_path, options, message):
    with pytest.raises(UsageError, match=message):
        convert("table", table(tmp_path, "n,m", [(1, 2)]), tmp_path / "out", **options)


def test_splits_does_not_choose_among_the_ratios(tmp_path):
    with pytest.raises(DatasetError, match=r"dataset's own splits \(train\)"):
        convert(
            "voc", write(tmp_path / "in", voc_files(2)), tmp_path / "out", splits="val", **RATIOS
        )


def test_cells_is_divided_with_no_copy_or_sibling_on_both_sides(data, tmp_path):
    options = {"resplit": True, "split_ratios": "train=0.8,val=0.2", "duplicates": "drop"}
    convert("voc", data / "cells", tmp_path, **options)
    xmls = data / "cells/VOCdevkit/VOC2007/Annotations"

    def marks(split):
        for record in Records(tmp_path, split):
            text = (xmls / record["image/filename"].decode()).with_suffix(".xml").read_text()
            yield from (record["image/key/sha256"], text.split("<filename>")[1].split(".rf.")[0])

    assert set(marks("train")).isdisjoint(marks("val"))


def test_a_missing_image_can_be_excluded_by_its_name(tmp_path):
    files = {"images/a.jpg": picture(), "images/b.jpg": picture(1)}
    rows = "image,label\na.jpg,cat\nb.jpg,dog\ngone.jpg,cat\n"
    source = write(tmp_path / "in", files | {"labels.csv": rows})
    convert("classification", source, tmp_path / "out", exclude="gone.jpg")
    assert [x["code"] for x in read_issues(tmp_path / "out")] == ["excluded"]
