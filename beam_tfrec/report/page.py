"""report.html: one offline page, with no script, whose size does not grow with the dataset."""

from collections.abc import Iterator
from importlib import resources

from lxml import etree
from lxml.builder import E

from beam_tfrec import folder
from beam_tfrec.findings import KINDS
from beam_tfrec.manifest import LastRun, Manifest
from beam_tfrec.report import contents
from beam_tfrec.report.markup import Element, crop_row, div, gallery, prose, section, span, table
from beam_tfrec.report.tally import Tally
from beam_tfrec.wording import plural, printable

_POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"
_FAILURE_LINES, _INPUTS_SHOWN, _CLASSES_COMPARED = 60, 10, 4
_TITLES = {
    "detection": "Detection dataset",
    "classification": "Classification dataset",
    "segmentation": "Segmentation dataset",
    "table": "Table",
}


def _misleads(code: str) -> bool:
    """Whether a finding that is only noted spoils training, or its scores."""
    return "_across_" in code or code in ("class_typo", "class_not_in_train")


def _status(manifest: Manifest) -> Element:
    if failure := isinstance(manifest, LastRun) and manifest.failure:
        lines = (printable(line, 2000) for line in failure.splitlines()[:_FAILURE_LINES])
        return div("status failed", E.b("Nothing was published. "), *prose("\n".join(lines)))
    outcome = "The dataset is published."
    if isinstance(manifest, LastRun):
        outcome = "The check passed, and no shard was written."
    if grave := [x for x, y in manifest.findings.items() if y.action == "rejected" or _misleads(x)]:
        return div("status warning", E.b(outcome), f" Before training, see {', '.join(grave)}.")
    return div("status", E.b(outcome))


def _totals(manifest: Manifest, tally: Tally) -> Iterator[Element]:
    totals = dict(manifest.samples)
    if classes := tally.of("class"):
        totals["classes" if len(classes) > 1 else "class"] = len(classes)
    if manifest.task == "detection":
        totals["objects"] = classes.total()
    if manifest.task == "table":
        totals["columns"] = len(manifest.features)
    if any(totals.values()):
        yield div("totals", *(E.div(E.b(f"{n:,}"), E.small(name)) for name, n in totals.items()))


def _read_as(manifest: Manifest) -> Iterator[Element]:
    tables = [
        table("layout", (), ((subject, printable(words, 300)) for subject, words in layout.items()))
        for layout in manifest.read_as[:_INPUTS_SHOWN]
    ]
    if (files := manifest.files).found:
        unused = "".join(f", {count:,} {reason}" for reason, count in files.unused.items())
        account = f"Of {plural(files.found, 'file')}: {files.used:,} used{unused}."
        tables.append(E.p(E.small(printable(account, 600))))
    if tables:
        yield div("card", E.h3("Read as"), *tables)


def _splits(manifest: Manifest) -> Iterator[Element]:
    rows = [
        (
            name,
            *(f"{count:,}" for count in (x.examples, x.rejected, x.skipped, len(x.shards))),
            f"{x.size / 1e6:,.1f}",
        )
        for name, x in manifest.splits.items()
    ]
    if rows:
        heading = "", "Written", "Rejected", "Skipped", "Shards", "MB"
        yield div("card", E.h3("Splits"), table("splits", heading, rows))


def _pictures(code: str, tally: Tally) -> Iterator[Element]:
    if thumbnails := [x for x in tally.thumbnails if x.code == code]:
        yield gallery(thumbnails[: 2 if thumbnails[0].partner else None])
    elif code.startswith("class_"):
        text = " ".join(found.message for found in tally.examples[code])
        quoted = sorted((text.index(repr(x)), x) for x in tally.crops if repr(x) in text)
        figures = (
            E.figure(crop_row(tally.crops[name][:3]), E.figcaption(printable(name, 40)))
            for _, name in quoted[:_CLASSES_COMPARED]
        )
        yield div("compared", *figures)


def _finding(code: str, manifest: Manifest, tally: Tally) -> Element:
    kind, remedy, examples = manifest.findings[code], KINDS[code][1], tally.examples[code]
    lines = [
        E.li(
            *([span("source", printable(found.source)), " "] if found.source != "." else []),
            *prose(printable(found.message.removesuffix(remedy), 600)),
        )
        for found in examples
    ]
    if more := kind.count - len(examples):
        lines.append(E.li(E.small(f"and {more:,} more in {folder.ISSUES}")))
    badge = span(f"action {kind.action}" + " grave" * _misleads(code), kind.action)
    title = E.h3(badge, " ", code, " ", span("count", f"{kind.count:,}"))
    return div("finding", title, E.ul(*lines), E.p(*prose(remedy)), *_pictures(code, tally))


def _findings(manifest: Manifest, tally: Tally) -> Iterator[Element]:
    found = manifest.findings
    codes = sorted(found, key=lambda x: (found[x].action != "rejected", not _misleads(x)))
    if codes:
        note = f"{sum(x.count for x in found.values()):,} in all, the gravest first"
        yield section("Findings", note, *(_finding(code, manifest, tally) for code in codes))
    elif manifest.samples.get("written"):
        yield section("Findings", "None")
    if manifest.advice:
        advice = E.ul(*(E.li(*prose(line)) for line in manifest.advice))
        yield section("For trainers", "Where this data trips a default", div("card", advice))


def render_report(manifest: Manifest, tally: Tally) -> bytes:
    samples = [thumbnail for thumbnail in tally.thumbnails if not thumbnail.code]
    title = _TITLES.get(manifest.task or "", "Dataset")
    origin = f"beam-tfrec {manifest.version}, from {manifest.settings['format']}"
    head = E.head(
        E.meta(charset="utf-8"),
        E.meta({"http-equiv": "Content-Security-Policy"}, content=_POLICY),
        E.meta(name="viewport", content="width=device-width, initial-scale=1"),
        E.title(f"{title}: {origin}"),
        E.style(resources.files(__package__).joinpath("page.css").read_text()),
    )
    body = E.body(
        E.header(E.h1(title), E.small(origin)),
        _status(manifest),
        *_totals(manifest, tally),
        div("overview", *_read_as(manifest), *_splits(manifest)),
        *_findings(manifest, tally),
        *contents.classes(manifest, tally),
        *contents.pixels(manifest, tally),
        *contents.columns(manifest, tally),
        *contents.shapes(tally),
        *([section("Samples", "Drawn at random", gallery(samples))] if samples else []),
    )
    page = E.html(head, body, lang="en")
    html: bytes = etree.tostring(page, method="html", encoding="utf-8", doctype="<!DOCTYPE html>")
    return html
