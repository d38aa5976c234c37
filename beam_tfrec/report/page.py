"""report.html: one offline page, with no script, whose size does not grow with the dataset.

It is built as a tree of elements, so a name can never be taken for markup.
"""

import base64
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from importlib import resources
from typing import Any

from lxml import etree
from lxml.builder import E

from beam_tfrec import folder
from beam_tfrec.features.drawing import colour
from beam_tfrec.features.feature import Outline
from beam_tfrec.manifest import LastRun, Manifest
from beam_tfrec.report.statistics import HISTOGRAMS
from beam_tfrec.report.tally import Tally, Thumbnail
from beam_tfrec.wording import plural, printable

Element = Any
_CLASSES_SHOWN = 60
_POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"


def _div(kind: str, *children: Element, **attributes: str) -> Element:
    return E.div({"class": kind}, *children, **attributes)


def _table(heading: Sequence[str], rows: Iterable[Sequence[Element]]) -> Element:
    head = [E.thead(E.tr(*map(E.th, heading)))] if heading else []
    return E.table(*head, E.tbody(*(E.tr(*map(E.td, row)) for row in rows)))


def _bar(count: int, largest: int) -> Element:
    return _div("bar", E.i("", style=f"width:{70 * count / max(largest, 1):.1f}%"), f"{count:,}")


def _status(manifest: Manifest) -> Iterator[Element]:
    if failure := isinstance(manifest, LastRun) and manifest.failure:
        lines = [printable(line, 2000) for line in failure.splitlines()[:_CLASSES_SHOWN]]
        yield _div("status failed", E.b("Nothing was published. "), "\n".join(lines))
    elif isinstance(manifest, LastRun):
        yield _div("status", E.b("The check passed. "), "No shard was written.")
    else:
        yield _div("status", E.b("The dataset is published."))
    for code, where in (("splits", "more than one split"), ("classes", "more than one class")):
        if found := manifest.findings.get(f"duplicate_across_{code}"):
            yield _div(
                "status warning",
                E.b(f"{plural(found.count, 'duplicate')}: "),
                f"the same image is in {where}.",
            )
    for advice in manifest.advice:
        yield _div("status warning", advice)


def _read_as(manifest: Manifest) -> Iterator[Element]:
    for layout in manifest.read_as:
        yield E.h2("Read as")
        yield _div("layout", _table((), ((x, printable(y, 300)) for x, y in layout.items())))
    if (files := manifest.files).found:
        unused = "".join(f", {count:,} {reason}" for reason, count in files.unused.items())
        yield E.p(E.small(f"Of {plural(files.found, 'file')}: {files.used:,} used{unused}."))


def _totals(manifest: Manifest) -> Iterator[Element]:
    counts = manifest.samples.items()
    yield _div("cards", *(E.div(E.b(f"{count:,}"), E.small(name)) for name, count in counts))
    rows = (
        (
            name,
            *(f"{count:,}" for count in (split.examples, split.rejected, split.skipped)),
            f"{len(split.shards):,}",
            f"{split.size / 1e6:,.1f}",
        )
        for name, split in manifest.splits.items()
    )
    if manifest.splits:
        yield _table(("Split", "Examples", "Rejected", "Skipped", "Shards", "MB"), rows)


def _classes(manifest: Manifest, tally: Tally) -> Iterator[Element]:
    totals, splits = tally.of("class"), manifest.splits
    if not totals:
        return
    ranked = sorted(manifest.classes, key=lambda entry: -totals[entry.name])
    half = _CLASSES_SHOWN // 2
    shown = ranked if len(ranked) <= _CLASSES_SHOWN else ranked[:half] + ranked[-half:]
    counts = [split.classes for split in splits.values()]
    largest = [max(split.values()) for split in counts]
    yield E.h2("Class balance")
    if shown != ranked:
        yield E.small(f"The {half} commonest and the {half} rarest of {len(ranked):,} classes.")
    rows = (
        (printable(x.name), str(x.id), *map(_bar, (c[x.name] for c in counts), largest))
        for x in shown
    )
    yield _table(("Class", "Id", *splits), rows)


def _histogram(subject: str, counts: Counter[Any]) -> Element:
    def label(top: int) -> str:
        return (
            f"{top:,}"
            if top < 5 and (subject == "objects" or top < 3)
            else f"{top // 2 + 1:,}-{top:,}"
        )

    rows = ((label(top), _bar(counts[top], max(counts.values()))) for top in sorted(counts))
    return E.div(E.h3(HISTOGRAMS[subject].title), _table((), rows))


def _shapes(manifest: Manifest, tally: Tally) -> Iterator[Element]:
    if charts := [_histogram(x, counts) for x in HISTOGRAMS if (counts := tally.of(x))]:
        yield E.h2("Sizes")
        yield _div("cards wide", *charts)
    if manifest.task == "table" and manifest.features:
        features = list(manifest.features.items())[:200]
        rows = ((printable(key), x.type + " list" * x.is_list) for key, x in features)
        yield E.h2("Features")
        yield _table(("Key", "Type"), rows)


def _gallery(thumbnails: Iterable[Thumbnail]) -> Element:
    def box(outline: Outline) -> Element:
        left, top, right, bottom = outline.edges
        where = f"left:{left:.1%};top:{top:.1%};width:{right - left:.1%};height:{bottom - top:.1%}"
        style = f"{where};--colour:rgb{colour(outline)}"
        return _div("box", E.span(printable(outline.name, 30)), style=style)

    def figure(shown: Thumbnail) -> Element:
        name = printable(shown.filename)
        image = E.img(
            src="data:image/jpeg;base64," + base64.b64encode(shown.jpeg).decode(), alt=name
        )
        label = [E.b(printable(shown.label)), " "] if shown.label else []
        picture = _div("picture", image, *map(box, shown.outlines))
        return E.figure(picture, E.figcaption(*label, f"{name} ({shown.split})"))

    return _div("gallery", *map(figure, thumbnails))


def _findings(manifest: Manifest, tally: Tally) -> Iterator[Element]:
    yield E.h2("Findings")
    yield E.small(f"All are in {folder.ISSUES}." if manifest.findings else "None.")
    for code, kind in manifest.findings.items():
        badge = E.span({"class": f"action {kind.action}"}, kind.action)
        examples = (
            E.li(E.code(printable(found.source)), f": {printable(found.message, 600)}")
            for found in tally.examples[code]
        )
        shown = [thumbnail for thumbnail in tally.thumbnails if thumbnail.code == code]
        title = E.h3(badge, f" {code}: {kind.count:,}")
        yield _div("finding", title, E.ul(*examples), *([_gallery(shown)] if shown else []))


def render_report(manifest: Manifest, tally: Tally) -> bytes:
    gallery = [thumbnail for thumbnail in tally.thumbnails if not thumbnail.code]
    title = f"beam-tfrec: {manifest.settings['format']} conversion"
    head = E.head(
        E.meta(charset="utf-8"),
        E.meta({"http-equiv": "Content-Security-Policy"}, content=_POLICY),
        E.meta(name="viewport", content="width=device-width, initial-scale=1"),
        E.title(title),
        E.style(resources.files(__package__).joinpath("page.css").read_text()),
    )
    body = E.body(
        E.h1(title),
        *_status(manifest),
        *_read_as(manifest),
        *_totals(manifest),
        *_classes(manifest, tally),
        *_shapes(manifest, tally),
        *([E.h2("Gallery"), _gallery(gallery)] if gallery else []),
        *_findings(manifest, tally),
    )
    page = E.html(head, body, lang="en")
    html: bytes = etree.tostring(page, method="html", encoding="utf-8", doctype="<!DOCTYPE html>")
    return html
