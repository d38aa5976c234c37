"""The list that `beam-tfrec export` writes. Its keys are a record's, so it leaves no doubt."""

import json
import re
from typing import NamedTuple, TypeVar

from beam_tfrec import folder, storage
from beam_tfrec.formats.classification import kept_columns
from beam_tfrec.formats.classification.layout import Columns, ListLayout
from beam_tfrec.formats.shared import names
from beam_tfrec.formats.shared.tree import Tree

_Layout = TypeVar("_Layout", bound=ListLayout)
NAME = "_samples.jsonl"
PATH, SPLIT, LABEL = "image/filename", "image/split", "image/class/text"


class Export(NamedTuple):
    name: str
    columns: Columns
    classes: str | None

    def layout(self, layout_type: type[_Layout]) -> _Layout:
        return layout_type(
            images=[names.folder_of(self.name)],
            annotations=[self.name],
            classes=self.classes,
            columns={self.name: self.columns},
            keep_columns=kept_columns.ALL,
        )


def find(tree: Tree) -> Export | None:
    """None unless the input's images are all one export's."""
    files = [x for x in tree.side_files(re.escape(NAME)) if tree.input.may_annotate(x)]
    home = names.folder_of(files[0].name) if len(files) == 1 else None
    if home is None or not all(home in names.upwards(x) for x in tree.folders("image")):
        return None
    with storage.open(files[0]) as file:
        try:
            first = dict(json.loads(file.readline()))
        except (ValueError, TypeError, RecursionError):
            return None
    if not first.keys() >= {PATH, SPLIT}:
        return None
    columns = Columns(
        image=PATH,
        label=LABEL if LABEL in first else None,
        multi_label=isinstance(first.get(LABEL), list),
        describes=True,
        split=SPLIT,
        first_line=0,
    )
    maps = (x.name for x in tree.side_files(re.escape(folder.LABEL_MAP)))
    return Export(files[0].name, columns, next(maps, None))
