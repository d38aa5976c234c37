"""Reading tables by their layout."""

import pickle
from collections import Counter
from collections.abc import Iterator

from beam_tfrec.errors import DatasetError
from beam_tfrec.findings import finding
from beam_tfrec.formats.shared import names
from beam_tfrec.formats.shared.format import Format, Role
from beam_tfrec.formats.shared.tree import Tree
from beam_tfrec.formats.table import candidates, choices, detection
from beam_tfrec.formats.table.layout import TableLayout
from beam_tfrec.formats.table.reading import read_runs
from beam_tfrec.formats.table.splits import plain_split
from beam_tfrec.layout import PathMap, Reading, question
from beam_tfrec.model import File, Finding, Item, Rows
from beam_tfrec.options import Options
from beam_tfrec.tables.chunk import Chunk, pack
from beam_tfrec.wording import printable


class Table(Format[TableLayout]):
    layout_type, task, kinds = TableLayout, "table", candidates.KINDS
    looks_for = "rows in .csv, .tsv, .jsonl, .parquet or .npz files"

    @classmethod
    def detect(cls, tree: Tree, options: Options) -> list[Reading]:
        layout = detection.detect(tree, options)
        return [Reading(layout)] if layout else []

    def __init__(self, layout: TableLayout, tree: Tree, options: Options) -> None:
        super().__init__(layout, tree, options)
        self._named = {path for paths in layout.splits.values() for path in paths}
        self._dialects = PathMap(layout.dialects)
        self._joined = {x: list(map(tree.file, others)) for x, others in layout.joined.items()}
        self._side_files = {name for others in layout.joined.values() for name in others}

    def role(self, file: File, kind: str) -> Role | None:
        if file.name in self._side_files:
            return "side"
        if file.name in self._named:
            return "annotation"
        is_table = kind in self.layout.extensions and names.may_be_data(file.name)
        splits = self.splits.get(file.name) if is_table else None
        # A test.csv that arrives in train's folder is not for training.
        return "annotation" if splits and plain_split(file.name) in (None, *splits) else None

    def _check_columns(self, found: list[str], split: str, source: str) -> None:
        expected = self.layout.columns.get(split)
        if expected and (odd := set(found).symmetric_difference(expected)):
            name = min(odd)
            doubt = (
                f"{source} {'has' if name in found else 'lacks'} the column '{printable(name)}', "
                f"unlike the other tables of {split}."
            )
            if self.options.layout:
                raise DatasetError(f"The input no longer fits {self.options.layout}: {doubt}")
            raise question(doubt, [choices.STACK])

    def parse(self, file: File) -> Iterator[Item]:
        rows, splits = Counter[str](), self.splits.get(file.name) or ("",)
        for run in read_runs([file, *self._joined.get(file.name, ())], self._dialects):
            if isinstance(run, Finding):
                yield run
            elif count := run.rows.count:
                split = run.split or splits[0]
                if run.columns and not rows[split]:
                    self._check_columns(run.columns, split, file.name)
                data = pack(run.rows) if isinstance(run.rows, Chunk) else b""
                unread = b"" if isinstance(run.rows, Chunk) else pickle.dumps(run.rows.read)
                first, added = rows[split], self.layout.file_column
                yield Rows(file.name, split, first, count, data, unread=unread, file_column=added)
                rows[split] += count
        if not rows:
            yield finding("table_empty", file.name, "It has no rows")
