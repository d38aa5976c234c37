"""Reading images with no classes."""

from beam_tfrec.formats.shared.format import Format
from beam_tfrec.formats.shared.tree import Tree
from beam_tfrec.layout import Layout, Reading
from beam_tfrec.options import Options


class Images(Format[Layout]):
    layout_type, task, kinds = Layout, "images", ()
    looks_for = "images with no classes"

    @classmethod
    def detect(cls, tree: Tree, options: Options) -> list[Reading]:
        return []
