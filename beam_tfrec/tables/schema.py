"""One type for each column, from the evidence of the whole dataset."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Any

import msgspec
import numpy as np

from beam_tfrec.errors import DatasetError, QuestionError, UsageError
from beam_tfrec.findings import finding
from beam_tfrec.layout import flag_text, question
from beam_tfrec.model import Finding
from beam_tfrec.options import Options
from beam_tfrec.tables.cells import GROUPS
from beam_tfrec.tables.chunk import UNITS_A_SECOND
from beam_tfrec.tables.kinds import TABLE, Seen
from beam_tfrec.wording import printable

Kinds = dict[str, list[Seen]]  # of one column, each list in the order of the files and their rows
Feature = dict[str, Any]
_DOUBTS = {"comma_or_thousands": ",", "point_or_thousands": "."}
_NUMBERS = {"integer", "float", "infinite", "comma", "formatted", *_DOUBTS}
_VALUES = {*_NUMBERS, "boolean", "text", "padded", "bytes", "mixed", "na"}
_DECIMAL_MARKS = {"float": ".", "comma_groups": ".", "comma": ",", "point_groups": ","}
_GROUPED = (*GROUPS, "thousands")
_FLOAT32_BITS = 24


def _example(kinds: Kinds, kind: str) -> str:
    seen = kinds[kind][0]
    return f"{seen.value} in row {seen.row} of {printable(seen.source)}"


def _schema_flag(names: Iterable[str], type: str, options: Options) -> str:
    types = {**(options.schema or {}), **dict.fromkeys(names, type)}
    return flag_text("schema", ",".join(f"{name}={own}" for name, own in types.items()))


def _why_text(kinds: Kinds) -> str | None:
    """What keeps a column that has numbers or booleans from being stored as numbers."""
    has_numbers = not _NUMBERS.isdisjoint(kinds)
    if "huge" in kinds:
        return f"{_example(kinds, 'huge')} is too large for int64 or float32"
    if "formatted" in kinds:
        return f"{_example(kinds, 'formatted')} has a unit, or another mark"
    if "text" in kinds and (has_numbers or "boolean" in kinds):
        return f"{_example(kinds, 'text')} is text, among numbers or booleans"
    if "padded" in kinds and has_numbers:
        return f"{_example(kinds, 'padded')} would lose its leading zero or plus as a number"
    if "mixed" in kinds or (has_numbers and kinds.keys() & {"boolean", "bytes"}):
        return "its values are of several types"
    if "even_groups" in kinds:
        return f"{_example(kinds, 'even_groups')} may be one number or several"
    if len(_decimal_marks(kinds)) > 1:
        return "some of its numbers are written as 1,234.5 is, and some as 1.234,5"
    return None


def _value_type(kinds: Kinds) -> str:
    if kinds.keys() & {"text", "padded", "bytes"} or _why_text(kinds):
        return "bytes"
    if kinds.keys() & {"float", "infinite", "comma"}:
        # pandas writes the integers of a column with gaps as floats.
        is_whole = kinds.keys().isdisjoint(("fraction", "infinite"))
        has_gap_in_list = "nan" in kinds and "list" in kinds
        return "int64" if is_whole and "narrowed" in kinds and not has_gap_in_list else "float"
    return "int64" if kinds.keys() & {"integer", "boolean"} else "bytes"


def _tensor(kinds: Kinds) -> Feature | None:
    """The dtype and shape of a column whose every value is an array of the same rank."""
    if "nested" in kinds or not _VALUES.isdisjoint(kinds):
        return None
    dtypes = {seen.value for seen in kinds["tensor"]}
    shapes = {seen.shape for seen in kinds["tensor"]}
    keeps_dtype = dtypes & {"string", "bool"} or "beyond_double" in kinds
    if len(set(map(len, shapes))) > 1 or (len(dtypes) > 1 and keeps_dtype):
        return None
    sides = [set(sizes) for sizes in zip(*shapes, strict=True)]
    return {
        "dtype": dtypes.pop() if len(dtypes) == 1 else np.result_type(*dtypes).name,
        "shape": [sizes.pop() if len(sizes) == 1 else None for sizes in sides],
    }


def _feature(kinds: Kinds, asked: str | None) -> tuple[Feature, list[tuple[str, str]]]:
    """A column's entry in the manifest, and the code and predicate of each finding about it."""
    notes = []
    optional = "missing" in kinds
    if kinds.keys() & {"tensor", "nested"}:
        tensor = _tensor(kinds)
        feature = {"type": "bytes", "list": False, **(tensor or {})}
        optional |= bool(tensor) and "list" in kinds  # an empty one
        if not tensor and not asked:
            notes.append(("column_as_json", "holds nested values that are no array of one type"))
    else:
        type = asked or _value_type(kinds)
        feature = {"type": type, "list": "list" in kinds}
        if type != "bytes" and "thousands" in kinds:
            feature["thousands"] = _DOUBTS[kinds["thousands"][0].kind]
        if not asked and (reason := _why_text(kinds)):
            notes.append(("column_as_text", f"is stored as text: {reason}"))
        if type != "bytes" and (kind := next((x for x in _GROUPED if x in kinds), None)):
            notes.append(("column_grouped", f"has digits in groups, as {_example(kinds, kind)}"))
        if type == "float" and "narrowed" in kinds:
            notes.append(("column_narrowed", "has values that were rounded to float32"))
        if type != "bytes" and "na" in kinds:
            notes.append(("column_gaps", f"has words for no value, first {_example(kinds, 'na')}"))
            optional = True
        optional |= type == "int64" and "nan" in kinds
    if units := sorted(
        {seen.value for seen in kinds.get("duration", ())}, key=UNITS_A_SECOND.__getitem__
    )[::-1]:
        feature["unit"] = units[0]
        if len(units) > 1:
            notes.append(("column_rescaled", f"has durations in {' and '.join(units)}"))
    if feature["list"]:
        lengths = {seen.shape[0] for seen in kinds["list"]}
        lengths |= {n for n, kind in enumerate(("missing", "scalar")) if kind in kinds}
        if len(lengths) == 1:
            feature["length"] = lengths.pop()
    elif optional:
        feature["optional"] = True
    return feature, notes


def _decimal_marks(*columns: Kinds) -> set[str]:
    return {mark for kind, mark in _DECIMAL_MARKS.items() if any(kind in x for x in columns)}


def _ask_mark(name: str, kinds: Kinds, doubt: str, options: Options) -> QuestionError:
    answers = {
        "comma_or_list": [("--decimal=,", "It is one number, with a decimal comma.")],
        "comma_or_thousands": [
            ("--decimal=.", "The comma groups thousands."),
            ("--decimal=,", "The comma is the decimal mark."),
        ],
        "point_or_thousands": [
            ("--thousands=none", "The point is a decimal mark."),
            ("--thousands=.", "The point groups thousands."),
        ],
    }[doubt]
    as_text = _schema_flag([name], "bytes", options), "It is text, such as a list of ids."
    doubt = (
        f"The column '{printable(name)}' has {_example(kinds, doubt)}, which has several meanings."
    )
    return question(doubt, [*answers, as_text])


def _settle_marks(columns: dict[str, Kinds], options: Options) -> None:
    """What 1,250 and 1.250 are, if the column's other numbers tell, or else the table's."""
    for kinds in columns.values():
        for kind in GROUPS:
            if kind in kinds and "uneven_groups" not in kinds:
                kinds["even_groups"] = kinds.pop(kind)
    everywhere = _decimal_marks(*columns.values())
    groups_by_points = any("point_groups" in kinds for kinds in columns.values())
    for name, kinds in columns.items():
        asked = (options.schema or {}).get(name)
        if "comma_or_list" in kinds:
            is_known = asked or "point_groups" in kinds
            kinds.setdefault("comma", kinds["comma_or_list"])
            if not is_known and _value_type(kinds) != "bytes":
                raise _ask_mark(name, kinds, "comma_or_list", options)
        own = _decimal_marks(kinds)
        for doubt, mark in _DOUBTS.items():
            # Coordinates keep their points even among decimal commas.
            is_mixed = mark == "." and everywhere == {","} and not groups_by_points
            decimal = own or (set() if is_mixed else everywhere)
            if doubt not in kinds:
                continue
            if decimal == {mark}:
                kinds.setdefault("float" if mark == "." else "comma", kinds[doubt])
            elif len(decimal) == 1:
                kinds["integer"] = kinds["thousands"] = kinds[doubt]
            elif (asked or _value_type(kinds | {"integer": []})) != "bytes":
                raise _ask_mark(name, kinds, doubt, options)


def _check_rounding(columns: dict[str, Kinds], options: Options) -> None:
    """Asks before float32 blurs times or ids: values that it merges, or all of one large size."""

    def is_blurred(kinds: Kinds) -> bool:
        sizes = [int(kind[2:]) for kind in kinds if kind.startswith("2^")] or [0]
        are_alike = min(sizes) > _FLOAT32_BITS and max(sizes) - min(sizes) <= 2
        return "merged" in kinds or ("narrowed" in kinds and are_alike)

    free = (x for x in columns if x not in (options.schema or {}))
    if names := [x for x in free if _value_type(columns[x]) == "float" and is_blurred(columns[x])]:
        answers = [
            (_schema_flag(names, "bytes", options), "Keep every digit, as text."),
            (_schema_flag(names, "float", options), "Round them to about seven digits."),
        ]
        shown = printable(", ".join(f"'{name}'" for name in names))
        raise question(f"The values of {shown} may be times or ids, which float32 blurs.", answers)


def _absences(names: Iterable[str], headings: list[Seen]) -> Iterator[Finding]:
    by_file: dict[str, set[str]] = defaultdict(set)
    for heading in headings:
        by_file[heading.source].update(heading.names)
    for name in names:
        if lacking := [source for source, own in by_file.items() if name not in own]:
            others = f", nor in {len(lacking) - 1:,} more" if len(lacking) > 1 else ""
            detail = f"The column '{printable(name)}' is not in this file{others}"
            yield finding("column_absent", lacking[0], detail)


def _by_column(evidence: Iterable[tuple[str, str]]) -> dict[str, Kinds]:
    decode = msgspec.json.Decoder(Seen).decode
    columns: dict[str, Kinds] = {}
    for name, seen in sorted((name, decode(text)) for name, text in evidence):
        columns.setdefault(name, {}).setdefault(seen.kind, []).append(seen)
    # Where JSON has null in place of an object, that is no column beside the object's fields.
    parents = {name[:end] for name in columns for end, x in enumerate(name) if x == "/"}
    return {
        x: kinds for x, kinds in columns.items() if x not in parents or set(kinds) != {"missing"}
    }


def feature_types(
    evidence: Iterable[tuple[str, str]], options: Options, findings: list[Finding]
) -> dict[str, Feature]:
    """The manifest's features. What is to be said of a column, once, is added to `findings`."""
    columns, asked = _by_column(evidence), options.schema or {}
    headings = columns.pop(TABLE, {}).get("columns", [])
    if not columns:
        if headings:
            raise DatasetError("The table has rows, but no columns.")
        return {}  # every row is rejected, and is yet to be reported
    if unknown := asked.keys() - columns.keys():
        known = printable(", ".join(columns), 500)
        raise UsageError(f"--schema: there is no column {min(unknown)}. The columns are {known}.")
    _settle_marks(columns, options)
    _check_rounding(columns, options)
    everywhere = set(columns).intersection(*(heading.names for heading in headings))
    sources = {heading.source for heading in headings}
    source = sources.pop() if len(sources) == 1 else "."
    features = {}
    for name, kinds in columns.items():
        if name not in everywhere:
            kinds["missing"] = []
        features[name], notes = _feature(kinds, asked.get(name))
        findings += (finding(x, source, f"The column '{printable(name)}' {y}") for x, y in notes)
    findings += _absences(sorted(columns.keys() - everywhere), headings)
    return features
