"""What a Parquet file's footer says of its columns, and a row's values by their paths."""

import json
from collections.abc import Iterator
from typing import Any, NamedTuple

import pyarrow as pa

from beam_tfrec.formats.huggingface import metadata
from beam_tfrec.formats.shared import names
from beam_tfrec.model import File, Finding

Row = dict[str, Any]
_LISTS = ("List", "LargeList", "Sequence")


class Field(NamedTuple):
    """A column, or a member of one such as `objects.bbox`, however its lists are nested."""

    type: pa.DataType
    depth: int  # of the lists around it
    feature: dict[str, Any]  # as Hugging Face describes it

    @property
    def class_names(self) -> list[str]:
        return list(map(str, self.feature.get("names") or ()))

    @property
    def is_number(self) -> bool:
        return bool(pa.types.is_integer(self.type) or pa.types.is_floating(self.type))

    @property
    def may_be_class(self) -> bool:
        return self.depth < 2 and (pa.types.is_integer(self.type) or "string" in str(self.type))

    @property
    def is_binary(self) -> bool:
        return "binary" in str(self.type)


def _fields(path: str, type: Any, feature: Any, depth: int) -> Iterator[tuple[str, Field]]:
    """The Arrow type tells where the lists are: a `Sequence` of structs is a struct of lists."""
    if isinstance(feature, list) and feature:
        yield from _fields(path, type, feature[0], depth)
    elif not isinstance(feature, dict):
        yield from _fields(path, type, {}, depth)
    elif feature.get("_type") in _LISTS:
        yield from _fields(path, type, feature.get("feature"), depth)
    elif hasattr(type, "value_type"):
        yield from _fields(path, type.value_type, feature, depth + hasattr(type, "value_field"))
    elif pa.types.is_struct(type) and type.get_field_index("bytes") < 0:
        for x in type:
            yield from _fields(f"{path}.{x.name}", x.type, feature.get(x.name), depth)
    else:
        yield path, Field(type, depth, feature)


def _described(schema: pa.Schema) -> dict[str, Any]:
    try:
        return dict(json.loads(schema.metadata[b"huggingface"])["info"]["features"])
    except (TypeError, KeyError, ValueError):
        return {}


class Footer(NamedTuple):
    fields: dict[str, Field]
    rows: int
    empty: dict[str, int]  # for each field, the cells that are known to hold no bytes


def is_metadata(file: File) -> bool:
    return names.kind_of(file.name) == metadata.KIND


def _all_fields(schema: pa.Schema) -> dict[str, Field]:
    described = _described(schema)
    return dict(y for x in schema for y in _fields(x.name, x.type, described.get(x.name), 0))


def read_footer(file: File) -> Footer:
    from beam_tfrec.formats.table.parquet import parquet_footer  # slow to import

    if is_metadata(file):
        batch = metadata.read(file)
        return Footer(_all_fields(batch.schema), len(batch), {metadata.IMAGE: len(batch)})
    schema, stored = parquet_footer(file)
    fields = _all_fields(schema)
    empty = {path: 0 for path, field in fields.items() if field.is_binary}
    for group in map(stored.row_group, range(stored.num_row_groups) if empty else ()):
        for chunk in map(group.column, range(group.num_columns)):
            if (path := chunk.path_in_schema.removesuffix(".bytes")) in empty and chunk.statistics:
                empty[path] += chunk.statistics.null_count or 0
    return Footer(fields, stored.num_rows, empty)


def image_columns(file: File, footer: Footer) -> list[str]:
    """Those that Hugging Face calls images, or else whose first cells hold some."""
    from beam_tfrec.formats.table import parquet

    if is_metadata(file):
        return [metadata.IMAGE]
    single = {path: x for path, x in footer.fields.items() if x.is_binary and not x.depth}
    if not single or any(x.feature.get("_type") == "Image" for x in single.values()):
        return [path for path, x in single.items() if x.feature.get("_type") == "Image"]
    return [path for path in parquet.image_columns(file) if path in single]


def read_rows(file: File) -> Iterator[Row | Finding]:
    from beam_tfrec.formats.table.parquet import parquet_batches

    for batch in [metadata.read(file)] if is_metadata(file) else parquet_batches(file):
        yield from [batch] if isinstance(batch, Finding) else batch.to_pylist()


def value_at(value: Any, path: str) -> Any:
    """A field's value. That of a list of structs is a list, as if it were a struct of lists."""
    if isinstance(value, list):
        return [value_at(item, path) for item in value]
    if not isinstance(value, dict) or path in value:
        return value and value[path]
    column, _, rest = path.partition(".")
    return value_at(value.get(column), rest)


def image_cell(row: Row, path: str) -> tuple[bytes | None, str]:
    """The image's bytes, and its name or path."""
    cell = value_at(row, path)
    if isinstance(cell, str):
        return None, cell
    return (cell["bytes"], cell.get("path") or "") if isinstance(cell, dict) else (cell, "")
