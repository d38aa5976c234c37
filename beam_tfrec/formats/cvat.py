"""Reading CVAT's XML for images."""

from beam_tfrec.formats.shared.format import Format
from beam_tfrec.formats.shared.tree import Tree
from beam_tfrec.layout import Layout, Reading
from beam_tfrec.options import Options


class Cvat(Format[Layout]):
    layout_type, task, kinds = Layout, "detection", ()
    looks_for = "CVAT's XML for images"

    @classmethod
    def detect(cls, tree: Tree, options: Options) -> list[Reading]:
        return []
