"""Reading images and their masks."""

from beam_tfrec.formats.shared.format import Format
from beam_tfrec.formats.shared.tree import Tree
from beam_tfrec.layout import Layout, Reading
from beam_tfrec.options import Options


class Segmentation(Format[Layout]):
    layout_type, task, kinds = Layout, "segmentation", ()
    looks_for = "images and their masks"

    @classmethod
    def detect(cls, tree: Tree, options: Options) -> list[Reading]:
        return []
