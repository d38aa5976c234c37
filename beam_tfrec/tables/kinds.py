"""The evidence that one chunk gives about its columns' types."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import NamedTuple

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import types

from beam_tfrec.tables import cells, columns, numbers, tensors
from beam_tfrec.tables.chunk import UNITS_A_SECOND, Chunk, Faults, Role
from beam_tfrec.wording import printable

TABLE = ""  # stands for a column's name in evidence about the whole chunk
# Findings give an example of these.
_QUOTED = (
    *("text", "padded", "na", "formatted", "huge"),
    *("comma_or_list", "point_or_thousands", "comma_or_thousands", *cells.GROUPS),
)
_FLOAT32_DIGITS, _FLOAT32_EXPONENT = 24, 128
_Masked = tuple[str, pa.Array | None]


class Seen(NamedTuple):
    """A kind of value, and whatever is known of it besides."""

    kind: str
    source: str = ""
    row: int = 0
    value: str = ""  # an example, or a tensor's dtype
    shape: tuple[int, ...] = ()
    names: tuple[str, ...] = ()


def _quoted(values: pa.Array, place: int) -> str:
    return f"'{printable(str(values[place].as_py()), 40)}'"


def _number_kinds(values: pa.Array, kind: str, mask: pa.Array) -> Iterator[_Masked]:
    """What int64 and float32 would make of numbers of one kind."""
    wide = numbers.doubles(values)
    exact = wide.to_numpy(zero_copy_only=False)
    finite = exact if (are_finite := np.isfinite(exact)).all() else exact[are_finite]
    exponents = numbers.magnitudes(finite)
    yield from ((f"2^{exponent}", None) for exponent in exponents)
    highest = max(exponents, default=0)
    if (kind != "integer" or highest > _FLOAT32_DIGITS) and numbers.is_narrowed(values, finite):
        yield "narrowed", None
        if numbers.are_merged(finite):
            yield "merged", None
    if kind not in ("integer", "long") and numbers.has_fraction(values, exact):
        yield "fraction", None
    if types.is_floating(values.type) and pc.is_nan(values).true_count:
        yield "nan", None
    if kind == "long":
        yield "huge", pc.and_(mask, numbers.integers(values).is_null())
    elif kind != "padded" and (highest >= _FLOAT32_EXPONENT or len(finite) < len(exact)):
        yield "huge", numbers.beyond_float32(values, wide)


def _cell_kind(kind: str, role: Role | None, thousands: str | None) -> str:
    """What a number with a comma is, as far as the layout tells."""
    if kind == "ambiguous" and not thousands:
        return "comma_or_thousands"
    if kind in ("ambiguous", "comma") and role != "comma_cells":
        return "formatted" if thousands else "comma_or_list"
    return {"ambiguous": "comma", "long": "integer"}.get(kind, kind)


def _value_kinds(values: pa.Array, role: Role | None, thousands: str | None) -> Iterator[_Masked]:
    """Each kind among some scalars, with a mask of its values where an example may be wanted."""
    if values.null_count == len(values):
        return
    if types.is_boolean(values.type) or types.is_binary(values.type):
        yield "boolean" if types.is_boolean(values.type) else "bytes", None
        return
    if not types.is_string(values.type):
        masks = {"float" if types.is_floating(values.type) else "long": values.is_valid()}
    elif role:
        values = cells.as_thousands(values, thousands)
        masks = dict(cells.by_kind(values))
    else:
        masks = {"text": values.is_valid()}
    if role == "mixed":
        yield "mixed", None
    for kind, mask in masks.items():
        own = values if len(masks) == 1 else pc.if_else(mask, values, None)
        may_group = role == "comma_cells" and kind == "float" and not thousands
        if may_group and (pointed := cells.may_be_thousands(own)):
            yield "point_or_thousands", pointed
        else:
            yield _cell_kind(kind, role, thousands), mask
        if kind in cells.GROUPS:
            if not cells.are_even_groups(own):
                yield "uneven_groups", None
            yield from _value_kinds(cells.ungrouped(own), "comma_cells", "none")
        elif kind in ("integer", "long", "float", "padded", "comma", "ambiguous"):
            yield from _number_kinds(own, kind, mask)


def _deep_kinds(column: pa.Array) -> Iterator[Seen]:
    if types.is_nested(column.type) and not columns.is_list(column.type):
        yield Seen("nested")
        return
    held = column.filter(tensors.present(column))
    if len(held) < len(column) - column.null_count:
        yield Seen("list", shape=(0,))
    for stack in tensors.stacks(held):
        if stack is None or stack.ndim < 3:
            yield Seen("nested")
            return
        yield Seen("tensor", value=tensors.dtype_of(stack), shape=stack.shape[1:])
        if stack.dtype.kind in "iu" and ((stack > 2**53) | (stack < -(2**53))).any():
            yield Seen("beyond_double")


def _column_kinds(column: pa.Array, role: Role | None, thousands: str | None) -> Iterator[Seen]:
    """Examples have their row's place in the column, and no source yet."""
    if column.null_count:
        yield Seen("missing")
    if column.null_count == len(column):
        return
    if role in UNITS_A_SECOND:
        yield Seen("duration", value=role)
    if role == "nested" or columns.is_deep(column.type):
        yield from _deep_kinds(column)
        return
    if columns.is_list(column.type):
        extremes = pc.min_max(pc.list_value_length(column)).as_py().values()
        yield from (Seen("list", shape=(length,)) for length in extremes)
    else:
        yield Seen("scalar")
    values = columns.leaves(column)
    for kind, mask in _value_kinds(values, role, thousands):
        if mask is None or kind not in _QUOTED:
            yield Seen(kind)
        elif (first := pc.index(mask, True).as_py()) >= 0:
            yield Seen(kind, "", int(columns.row_of(column, first)), _quoted(values, first))


def evidence(chunk: Chunk, source: str, first: int) -> tuple[tuple[str, str], ...]:
    """What `Rows.kinds` holds: each column's name with each `Seen` in it, as JSON."""
    places = chunk.places()
    found = {(TABLE, Seen("columns", source, names=tuple(chunk.columns)))} if len(places) else set()
    for name, column in chunk.columns.items():
        for seen in _column_kinds(column, chunk.roles.get(name), chunk.thousands):
            if seen.kind in _QUOTED:
                row = first + int(places[seen.row]) + 1
                found.add((name, seen._replace(source=source, row=row)))
            else:
                found.add((name, seen))
    return tuple(sorted((name, msgspec.json.encode(seen).decode()) for name, seen in found))


def settled(chunk: Chunk, schema: Mapping[str, str], first: int) -> Chunk:
    """The chunk less the rows that cannot be written, whether as lists or as --schema asks."""
    faults: Faults = {}
    places = chunk.places()

    def reject(name: str, column: pa.Array, unfit: pa.Array, reason: str) -> None:
        values, wrong = columns.leaves(column), np.flatnonzero(unfit)
        rows = places[columns.row_of(column, wrong)]
        for leaf, place in zip(wrong.tolist(), rows.tolist(), strict=True):
            value = _quoted(values, leaf) if values[leaf].is_valid else "a missing value"
            detail = f"Row {first + place + 1}: '{printable(name)}' has {value}, which {reason}"
            faults.setdefault(place, ("value_unfit", detail))

    result, roles = dict(chunk.columns), dict(chunk.roles)
    for name, given in chunk.columns.items():
        column = given
        if (type := schema.get(name, "bytes")) != "bytes":
            flat = columns.flattened(given)
            values, comma = columns.leaves(flat), roles.get(name) == "comma_cells"
            if types.is_nested(values.type):
                values = columns.as_text(values)
            values = cells.as_thousands(values, chunk.thousands)
            values, unfit = numbers.forced(values, type, decimal_comma=comma)
            reject(name, flat, unfit, f"{type} cannot hold")
            column = result[name] = columns.with_leaves(flat, values)
            if types.is_string(values.type) and not comma:
                roles[name] = "cells"
        if columns.is_list(column.type) and not columns.is_deep(column.type):
            gaps = column.flatten().is_null()
            if type != "bytes":
                gaps = numbers.doubles(column.flatten()).is_null()
            reject(name, column, gaps, "a list cannot hold")
    return replace(chunk, columns=result, roles=roles).without(faults)
