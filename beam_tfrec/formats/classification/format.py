"""One class an image: from its folder, its name or a list."""

from collections import defaultdict

from beam_tfrec.formats.classification.class_folders import ClassFolders
from beam_tfrec.formats.shared import names
from beam_tfrec.formats.shared.image_files import ImageFiles, ImageLayout
from beam_tfrec.formats.shared.tree import Tree
from beam_tfrec.layout import Reading
from beam_tfrec.model import File, Sample
from beam_tfrec.options import Options


class ClassificationLayout(ImageLayout, frozen=True, kw_only=True, tag="classification"):
    depths: dict[str, int] = {}


class Classification(ImageFiles[ClassificationLayout]):
    layout_type, task, kinds = ClassificationLayout, "classification", ("image",)
    looks_for = "a folder of images for each class, labels in file names, or a list of labels"

    @classmethod
    def detect(cls, tree: Tree, options: Options) -> list[Reading]:
        folders = ClassFolders(tree.folders("image"))
        splits = defaultdict(list)
        for folder in folders.depths:
            if split := folders.split(folder):
                splits[split].append(folder)
        layout = ClassificationLayout(images=[""], splits=dict(splits), depths=folders.depths)
        return [Reading(layout)] if len(folders.classes) > 1 else []

    def without_annotation(self, image: File) -> Sample:
        depth = self.layout.depths.get(names.folder_of(image.name))
        if depth is None:
            return super().without_annotation(image)
        return Sample(image.name, file=image, label=image.name.split("/")[depth])

    def filename(self, image: File) -> str:
        depth = self.layout.depths.get(names.folder_of(image.name))
        return super().filename(image) if depth is None else image.name.split("/", depth)[-1]
