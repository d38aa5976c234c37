"""The small pieces of the page. It is a tree of elements, so a name is never taken for markup."""

import base64
import re
from collections.abc import Iterable, Sequence
from typing import Any

from lxml.builder import E

from beam_tfrec.features.drawing import colour, legend
from beam_tfrec.features.feature import Outline, Shape
from beam_tfrec.report.tally import Crop, Thumbnail
from beam_tfrec.wording import printable

Element = Any
_FLAG = re.compile(r"(?<!\S)(--[a-z_]+(?:=(?:'[^']*'|\S*[^\s.,;]))?)")
_TILE = 4 / 3  # width over height, as in page.css
_SPECK = 0.02  # of the image's side. A smaller box is ringed, or it would not be seen.
_NAMED = 4  # classes under one picture


def div(kind: str, *children: Element, **attributes: str) -> Element:
    return E.div({"class": kind}, *children, **attributes)


def span(kind: str, *children: Element, **attributes: str) -> Element:
    return E.span({"class": kind}, *children, **attributes)


def section(title: str, note: str, *children: Element) -> Element:
    return E.section(E.h2(title, " ", E.small(note)), *children)


def table(kind: str, heading: Sequence[str], rows: Iterable[Sequence[Element]]) -> Element:
    head = [E.thead(E.tr(*map(E.th, heading)))] if heading else []
    return E.table({"class": kind}, *head, E.tbody(*(E.tr(*map(E.td, row)) for row in rows)))


def bar(count: int, largest: int, text: str = "") -> Element:
    filled = [E.i(style=f"width:{count / largest:.1%}")] if count else []
    return div("bar" if count else "bar none", E.span(text or f"{count:,}"), E.div(*filled))


def prose(text: str) -> list[Element]:
    """Printable text, with its flags set apart."""
    return [E.code(x) if n % 2 else x for n, x in enumerate(_FLAG.split(text))]


def swatch(shape: Shape, most: int) -> Element:
    return span("swatch", printable(shape.name, most), style=f"--colour:rgb{colour(shape)}")


def _image(jpeg: bytes, filename: str) -> Element:
    name = printable(filename)
    return E.img(
        src="data:image/jpeg;base64," + base64.b64encode(jpeg).decode(), alt=name, title=name
    )


def crop_row(crops: Iterable[Crop]) -> Element:
    return div("crops", *(_image(crop.jpeg, crop.filename) for crop in crops))


def _box(outline: Outline) -> Element:
    left, top, right, bottom = outline.edges
    where = f"left:{left:.1%};top:{top:.1%};width:{right - left:.1%};height:{bottom - top:.1%}"
    kind = "box speck" if max(right - left, bottom - top) < _SPECK else "box"
    style = f"{where};--colour:rgb{colour(outline)}"
    return div(kind, title=printable(outline.name, 40), style=style)


def _figure(shown: Thumbnail) -> Element:
    """Classes are named under the picture, where they cover nothing."""
    width, height = shown.size
    fit = f"width:{min(1, width / height / _TILE):.1%};height:{min(1, height / width * _TILE):.1%}"
    boxes = map(_box, shown.outlines)
    picture = div("picture", _image(shown.jpeg, shown.filename), *boxes, style=fit)
    classes = legend(shown.outlines)
    names = [
        *([E.b(printable(shown.label, 40))] if shown.label else []),
        *(swatch(shape, 30) for shape in classes[:_NAMED]),
        *([E.span(f"+{len(classes) - _NAMED}")] if len(classes) > _NAMED else []),
    ]
    caption = E.figcaption(
        div("name", E.bdi(printable(shown.filename, 300))),
        div("legend", E.span(f"{shown.split}, {width}\N{MULTIPLICATION SIGN}{height}"), *names),
    )
    return E.figure(div("tile", picture), caption)


def gallery(thumbnails: Iterable[Thumbnail]) -> Element:
    figures = (
        div("pair", _figure(x), _figure(x.partner)) if x.partner else _figure(x) for x in thumbnails
    )
    return div("gallery", *figures)
