"""The flags that change or leave out one sample at a time, as steps before the user's own."""

from collections import Counter
from collections.abc import Iterator, Mapping
from fnmatch import fnmatchcase

from msgspec.structs import replace

from beam_tfrec import features
from beam_tfrec.engine.users_samples import without_classes
from beam_tfrec.errors import DatasetError
from beam_tfrec.features.segmentation import with_names
from beam_tfrec.findings import finding, flag
from beam_tfrec.formats.shared import names
from beam_tfrec.model import Classes, Finding, Sample
from beam_tfrec.options import Options

Matches = Counter[tuple[str, str]]  # how often each name that a flag gives was met, by flag


def excluding_glob(paths: list[str], options: Options) -> str | None:
    """The first of --exclude that is, or fits, a path, its end, its stem or a folder above it."""
    for glob in options.exclude:
        for path in paths:
            forms = (*names.upwards(path)[:-1], names.base_name(path), names.stem(path))
            for form in forms:
                if glob.rstrip("/") == form or fnmatchcase(form, glob.rstrip("/")):
                    return glob
    return None


def _glob_for(sample: Sample, options: Options) -> str | None:
    """Its annotation file counts only if that describes no other image."""
    paths = [x for x in (sample.file and sample.file.name, sample.filename) if x]
    if not sample.where:
        return excluding_glob([*paths, sample.source], options)
    # A position such as "Image 7 (a.jpg)" is our wording, which `I*` or `*(*` does not mean.
    if sample.where in options.exclude:
        return sample.where
    return excluding_glob(paths or [sample.where], options)


def mend(sample: Sample, options: Options, matches: Matches) -> Sample:
    if glob := _glob_for(sample, options):
        matches["exclude", glob] += 1
        bare = replace(without_classes(sample), findings=(), splits=())
        return flag(bare, "excluded", f"It fits {glob}")
    for reason in options.drop_objects:
        for box in (box for box in sample.boxes if getattr(box, reason)):
            sample = flag(sample, "object_dropped", f"An object of {box.name!r} is {reason}")
        sample = replace(sample, boxes=tuple(x for x in sample.boxes if not getattr(x, reason)))
    if new_names := options.rename_classes:
        used = (name for feature in features.ALL for name in feature.class_names(sample))
        matches.update(("rename_classes", name) for name in used if name in new_names)
        boxes = tuple(replace(x, name=new_names.get(x.name, x.name)) for x in sample.boxes)
        label, coarse = (x and new_names.get(x, x) for x in (sample.label, sample.coarse_label))
        labels = sample.labels and tuple(new_names.get(x, x) for x in sample.labels)
        sample = replace(sample, boxes=boxes, label=label, labels=labels, coarse_label=coarse)
        sample = replace(sample, mask=with_names(sample.mask, lambda x: new_names.get(x, x)))
    return sample


def renamed(classes: Classes, new_names: Mapping[str, str]) -> Classes:
    """A merged class has the id of its new name if that had one, and else the least."""
    ids: dict[str, int] = {}
    for id, name in sorted(classes.entries, key=lambda entry: (entry[1] in new_names, entry)):
        ids.setdefault(new_names.get(name, name), id)
    entries = sorted((id, name) for name, id in ids.items())
    if classes.of != "boxes" and len(entries) < len(classes.entries):  # a classifier has no gaps
        entries = list(enumerate(name for _, name in entries))
    return replace(classes, entries=tuple(entries))


def account(matches: Matches, known_classes: list[str], options: Options) -> Iterator[Finding]:
    """What the flags did to the whole dataset. A misspelt name is an error."""
    for old, new in (options.rename_classes or {}).items():
        if not (count := matches["rename_classes", old]):
            known = ", ".join(map(repr, known_classes[:50]))
            raise DatasetError(f"--rename_classes: no sample has {old!r}. The classes are {known}.")
        yield finding("class_renamed", ".", f"{old!r} became {new!r}, {count:,} times")
    for glob in options.exclude:
        if not matches["exclude", glob]:
            yield finding("exclude_unused", ".", f"No sample is left for --exclude={glob}")
