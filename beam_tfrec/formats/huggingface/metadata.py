"""An image folder's `metadata.jsonl`: the rows of a Parquet file, with paths for images."""

import json

import pyarrow as pa

from beam_tfrec.errors import DatasetError
from beam_tfrec.formats.shared import text
from beam_tfrec.model import File

KIND, IMAGE = "jsonl", "file_name"


def _row(line: str, where: str) -> object:
    try:
        if isinstance(row := json.loads(line), dict):
            return row
    except (ValueError, RecursionError) as error:
        raise DatasetError(f"{where} is not valid JSON: {error}.") from None
    raise DatasetError(f"{where} is no JSON object.")


def read(file: File) -> pa.RecordBatch:
    lines = enumerate(text.read_text(file).split("\n"), 1)
    rows = [_row(line, f"{file.name}, line {number},") for number, line in lines if line.strip()]
    try:
        return pa.RecordBatch.from_struct_array(pa.array(rows))
    except (ValueError, TypeError, OverflowError, pa.ArrowException) as error:
        raise DatasetError(f"The rows of {file.name} differ in their types: {error}.") from None
