"""Making a dataset from the names of its images, and answering questions about it."""

import shlex

import pytest

from beam_tfrec.errors import QuestionError
from tests.helpers import by_filename, convert, picture, read_issues, write


def make(tmp_path, names, files=None):
    images = {
        name: picture(seed, (16, 16), "PNG" if name.endswith(".png") else "JPEG")
        for seed, name in enumerate(names)
    }
    return write(tmp_path / "in", images | (files or {}))


def filled(*folders, count=2):
    """The names of a few images in each folder."""
    return [f"{folder}/{index}.jpg" for folder in folders for index in range(count)]


def records(source, format="classification", **options):
    """The class and its id, by split and file name."""
    output = source.parent / "out"
    manifest = convert(format, source, output, overwrite=True, **options)
    return {
        (split, name): (x["image/class/text"][0].decode(), x["image/class/label"][0])
        for split in manifest["splits"]
        for name, x in by_filename(output, split).items()
    }


def converted(tmp_path, names, files=None, **options):
    return records(make(tmp_path, names, files), **options)


def summary(found):
    """For each split, its samples' classes in one text."""
    splits = {split for split, _ in found}
    return {
        split: " ".join(sorted(name for (own, _), (name, _) in found.items() if own == split))
        for split in splits
    }


def codes(tmp_path):
    found = (issue["code"] for issue in read_issues(tmp_path / "out"))
    return sorted(code for code in found if not code.startswith("class_not_in"))


def asked(format, source, **options):
    """The question, and the options for each of its answers."""
    with pytest.raises(QuestionError) as question:
        convert(format, source, source.parent / "asked", **options)
    lines = str(question.value).splitlines()
    flags = [shlex.split(line) for line in lines if line.startswith("  --")]
    return lines[0], [dict(flag[2:].split("=", 1) for flag in line) for line in flags]


def answered(source, format="classification"):
    """The question, and a summary of the dataset that each of its answers gives."""
    doubt, answers = asked(format, source)
    assert answers
    single = (flags for flags in answers if "multi_label" not in flags)
    return doubt, [summary(records(source, format, **flags)) for flags in single]
