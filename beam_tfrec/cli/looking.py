"""`beam-tfrec inspect`, `verify` and `show`."""

import argparse
import json
import tempfile
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import chain
from typing import Any

import msgspec

from beam_tfrec import features, storage
from beam_tfrec.errors import DatasetError, UsageError
from beam_tfrec.features import image
from beam_tfrec.manifest import Key
from beam_tfrec.parsers import whole_path
from beam_tfrec.reading.catalog import read_catalog
from beam_tfrec.reading.inspect import describe
from beam_tfrec.reading.sheet import draw_sheet
from beam_tfrec.reading.show import choose
from beam_tfrec.reading.verify import verify as verify_catalog
from beam_tfrec.report.contents import type_name
from beam_tfrec.wording import plural, printable

_CLASSES_SHOWN = 100


def _table(rows: Sequence[Sequence[object]]) -> Iterator[str]:
    """Aligned columns, with numbers to the right."""
    cells = [[f"{x:,}" if isinstance(x, int) else printable(str(x)) for x in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    for row in cells:
        columns = zip(row, widths, rows[-1], strict=True)
        padded = (x.rjust(n) if isinstance(last, int) else x.ljust(n) for x, n, last in columns)
        yield ("  " + "  ".join(padded)).rstrip()


def _split_lines(name: str, split: dict[str, Any]) -> Iterator[str]:
    examples = ("about " if split["estimated"] else "") + plural(split["examples"], "example")
    shards = f"{plural(split['shards'], 'shard')}, {split['bytes'] / 1e6:,.1f} MB"
    yield f"  {printable(name)}: {examples} in {shards}"
    if "examples_read" in split:
        yield f"    features, classes and sizes are those of the first {split['examples_read']:,}"
    facts = [f"{count:,} {printable(x)}" for x, count in split["image_formats"].items()]
    for subject, (low, high) in sorted(split["ranges"].items(), reverse=True):
        if high:
            facts.append(f"{printable(subject)} {low:,}" + (f" to {high:,}" if high > low else ""))
    if facts:
        yield "    " + ", ".join(facts)


def _account_lines(account: dict[str, Any]) -> Iterator[str]:
    splits, classes = account["splits"], account["classes"]
    yield f"{printable(account['path'], 500)}: {account['task'] or 'TFRecords with no manifest'}"
    yield "\nSplits"
    for name, split in splits.items():
        yield from _split_lines(name, split)
    yield "\nFeatures" if account["features"] else "\nNo record was found that has features."
    keys = msgspec.convert(account["features"], dict[str, Key])
    yield from _table([(key, type_name(x) + ", optional" * x.optional) for key, x in keys.items()])
    if classes:
        yield "\nClasses"
        rows = [
            (x["id"], x["name"], *(split["classes"].get(x["name"], 0) for split in splits.values()))
            for x in classes[:_CLASSES_SHOWN]
        ]
        yield from _table([("id", "name", *splits), *rows])
        if len(classes) > len(rows):
            yield f"  and {len(classes) - len(rows):,} more, which --json lists"
    for number, record in enumerate(account["records"]):
        yield f"\nRecord {number} of {printable(account['records_of'])}"
        yield from _table([(key, ", ".join(map(str, x))) for key, x in record.items()])
    for problem in account["problems"]:
        yield f"\nWarning: {printable(problem, 2000)}"


def inspect(flags: argparse.Namespace) -> int:
    account = describe(read_catalog(*flags.paths), flags.split, flags.records)
    print(json.dumps(account, indent=2) if flags.json else "\n".join(_account_lines(account)))
    return 0


def verify(flags: argparse.Namespace) -> int:
    catalog = read_catalog(*flags.paths)
    verdict = verify_catalog(catalog)
    for problem in verdict.problems:
        print(printable(problem, 2000))
    if unlisted := verdict.problem_count - len(verdict.problems):
        print(f"And {unlisted:,} more.")
    checked = verdict.checked
    things = ("shard", "record", *(x for x in ("image", "box") if checked[x]))
    outcome = plural(verdict.problem_count, "problem") if verdict.problems else "OK"
    print(f"{outcome}: checked {', '.join(plural(checked[x], x) for x in things)}.")
    if checked["other"]:
        print(f"{checked['other']:,} of the records are no tf.train.Example.")
    if not catalog.task:
        print("There is no manifest to check the counts against.")
    return 1 if verdict.problems else 0


def show(flags: argparse.Namespace) -> int:
    if flags.output is not None and not flags.output.lower().endswith(".png"):
        raise UsageError(f"--output={flags.output}: expected the name of a .png file.")
    catalog = read_catalog(*flags.paths)
    filters = {name: getattr(flags, name) for name in ("class_name", "filename", "finding")}
    if not (groups := choose(catalog, flags.count, split=flags.split, **filters)):
        asked = " that matches" if any(filters.values()) else ""
        raise DatasetError(f"{catalog.path} has no record with an image{asked}.")
    png = draw_sheet([[(x.split, x.record) for x in group] for group in groups])
    output = whole_path(flags.output or tempfile.mkdtemp(prefix="beam-tfrec-") + "/samples.png")
    storage.write(output, png)
    rows = []
    for _, where, record in chain(*groups):
        counts = Counter(name for _, name in features.classes_in(record)).items()
        classes = ", ".join(f"{name} x{n}" if n > 1 else name for name, n in counts)
        rows.append((where, image.filename(record), classes))
    print(*_table(rows), sep="\n")
    print(f"Wrote {plural(len(rows), 'sample')} to {printable(output, 2000)}")
    return 0
