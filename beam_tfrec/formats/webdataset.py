"""Reading WebDataset shards."""

from beam_tfrec.formats.shared.format import Format
from beam_tfrec.formats.shared.tree import Tree
from beam_tfrec.layout import Layout, Reading
from beam_tfrec.options import Options


class Webdataset(Format[Layout]):
    layout_type, task, kinds = Layout, "images", ()
    looks_for = "WebDataset shards"

    @classmethod
    def detect(cls, tree: Tree, options: Options) -> list[Reading]:
        return []
