"""The sections of the page that say what a dataset holds: classes, shapes and columns."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

from lxml.builder import E

from beam_tfrec.features import SEGMENTATION, class_list
from beam_tfrec.features.boxes import CENTRES, GRID
from beam_tfrec.features.feature import Caption
from beam_tfrec.manifest import Class, Key, Manifest
from beam_tfrec.report.markup import Element, bar, crop_row, div, section, span, swatch, table
from beam_tfrec.report.statistics import HISTOGRAMS
from beam_tfrec.report.tally import COLUMNS, Tally
from beam_tfrec.wording import plural, printable

_CLASSES_OPEN, _CLASSES_LISTED, _CROPS_SHOWN, _SPLITS_SHOWN = 100, 1000, 1000, 4
_COLUMNS_OPEN, _FEWEST_BINS = 60, 5


def _folded(summary: str, *children: Element) -> Element:
    return E.details(E.summary(summary), *children)


def classes(manifest: Manifest, tally: Tally) -> Iterator[Element]:
    if not (totals := tally.of("class")):
        return
    counts = {name: x.classes for name, x in manifest.splits.items() if any(x.classes.values())}
    if len(counts) > _SPLITS_SHOWN:
        counts = {"all splits": {x.name: totals[x.name] for x in manifest.classes}}
    largest = [max(split.values()) for split in counts.values()]
    crops_each = max(1, _CROPS_SHOWN // max(len(tally.crops), 1))
    has_boxes = manifest.task == "detection"

    def row(entry: Class) -> Element:
        name = swatch(Caption(entry.name, entry.id), 60) if has_boxes else printable(entry.name, 60)
        bars = map(bar, (split[entry.name] for split in counts.values()), largest)
        crops = crop_row(tally.crops.get(entry.name, [])[:crops_each])
        return div("class", E.div(E.b(name), " ", E.small(f"id {entry.id}")), *bars, crops)

    ranked = sorted((x for x in manifest.classes if totals[x.name]), key=lambda x: -totals[x.name])
    note = f"{'Objects' if has_boxes else 'Images'} of each, commonest first"
    if len(ranked) > _CLASSES_LISTED:
        note = f"The commonest and rarest of {len(ranked):,}; manifest.json counts them all"
        del ranked[_CLASSES_LISTED // 2 : -_CLASSES_LISTED // 2]
    rows = list(map(row, ranked))
    if between := rows[_CLASSES_OPEN // 2 : -_CLASSES_OPEN // 2]:
        summary = f"{plural(len(between), 'class')} between these"
        rows[_CLASSES_OPEN // 2 : -_CLASSES_OPEN // 2] = [_folded(summary, *between)]
    if unused := [x.name for x in manifest.classes if not totals[x.name]]:
        names = printable(", ".join(unused[:100]), 600)
        rows.append(E.p(E.small(f"No sample has {plural(len(unused), 'listed class')}: {names}")))
    heading = div("class heading", E.div("Class"), *map(E.div, counts), E.div())
    yield section("Classes", note, div("card", heading, *rows, style=f"--splits:{len(counts)}"))


def pixels(manifest: Manifest, tally: Tally) -> Iterator[Element]:
    if totals := tally.of("pixels"):
        ids = {x.name: x.id for x in class_list(SEGMENTATION, manifest)}
        rows = (
            div(
                "class",
                E.div(swatch(Caption(str(x), ids[str(x)]), 60) if x else "ignored"),
                bar(count, max(totals.values())),
                E.small(f"{count / totals.total():.2%}"),
            )
            for x, count in sorted(totals.items(), key=lambda x: (-x[1], x[0]))
        )
        yield section("Pixels by class", "Over all splits", div("card", *rows, style="--splits:1"))


def _rounded(count: int) -> str:
    if count < 10_000:
        return str(count or "")
    return f"{count / 1e3:.0f}k" if count < 999_500 else f"{count / 1e6:.3g}M"


def _histogram(subject: str, counts: Counter[Any]) -> Element:
    histogram, largest = HISTOGRAMS[subject], max(counts.values())
    margin = max(0, _FEWEST_BINS - (max(counts) - min(counts))) // 2
    bins = range(len(histogram.names))[max(0, min(counts) - margin) : max(counts) + margin + 1]
    columns = (
        E.div(
            E.b(_rounded(counts[n])),
            *([E.i(style=f"height:{0.75 * counts[n] / largest:.1%}")] if counts[n] else []),
            E.span(histogram.names[n]),
            title=f"{counts[n]:,}",
        )
        for n in bins
    )
    return div("card", E.h3(histogram.title), div("histogram", *columns))


def _heat_map(counts: Counter[Any]) -> Element:
    largest = max(counts.values())
    cells = (
        E.i(style=f"opacity:{(counts[n] / largest) ** 0.75:.2f}", title=f"{counts[n]:,}")
        for n in range(GRID * GRID)
    )
    return div(
        "card",
        E.h3("Centres of boxes in the image"),
        div("heat", *cells, style=f"--grid:{GRID}"),
        div("scale", "0", E.i(), f"{largest:,}"),
    )


def shapes(tally: Tally) -> Iterator[Element]:
    charts = [_histogram(x, counts) for x in HISTOGRAMS if (counts := tally.of(x))]
    if centres := tally.of(CENTRES):
        charts.insert(0, _heat_map(centres))
    if charts:
        yield section("Sizes and shapes", "Over all splits", div("charts", *charts))


def type_name(key: Key) -> str:
    if key.dtype:
        shape = ", ".join("?" if side is None else str(side) for side in key.shape or ())
        return f"{key.dtype} tensor [{shape}]"
    return key.type + (f"[{key.length or ''}]" if key.is_list else "")


def _value(value: str | float) -> str:
    if isinstance(value, str):
        return f"“{printable(value, 40)}”"
    return f"{value:.7g}" if isinstance(value, float) else str(value)


def _range(key: str, tally: Tally) -> Iterator[Element]:
    for measure, unit in (("value", ""), ("text", ""), ("bytes", " bytes")):
        if extremes := tally.columns.get((key, measure)):
            low, high = map(_value, extremes)
            upto = (span("soft", " to "), high) if extremes[0] != extremes[1] else ()
            yield E.div(*(() if upto else [span("soft", "always ")]), low, *upto, unit)


def columns(manifest: Manifest, tally: Tally) -> Iterator[Element]:
    """A table's, or those of `Sample.extra`."""
    totals, gaps = tally.of("rows"), tally.of("gaps")

    def row(key: str) -> tuple[Element, ...]:
        percent = f"{gaps[key]:,} ({gaps[key] / totals[key]:.1%})" if gaps[key] else "none"
        kind = E.code(type_name(manifest.features[key]))
        extent = E.div(*_range(key, tally))
        return E.b(printable(key, 80)), kind, extent, bar(gaps[key], totals[key], percent)

    if not (keys := [key for key in manifest.features if totals[key]][:COLUMNS]):
        return
    heading = "Column", "Type", "Range", "Gaps"
    tables = [table("columns", heading, map(row, keys[:_COLUMNS_OPEN]))]
    if rest := keys[_COLUMNS_OPEN:]:
        more = plural(len(rest), "more column")
        tables.append(_folded(more, table("columns", heading, map(row, rest))))
    is_cut = manifest.task == "table" and len(keys) < len(manifest.features)
    note = f"The first {len(keys):,} of {len(manifest.features):,}" if is_cut else "As stored"
    yield section("Columns", note, div("card", *tables))
