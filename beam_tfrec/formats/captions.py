"""A text file for each image, as the trainers of diffusion models read them."""

from typing import NamedTuple

from beam_tfrec.findings import Rejection, flag
from beam_tfrec.formats.shared import index_files, names, text
from beam_tfrec.formats.shared.tree import Tree, head
from beam_tfrec.model import Annotation, File, Sample

COLUMN = "caption"
_FILES_OPENED = 16


class Found(NamedTuple):
    folders: list[str]
    are_phrases: bool  # single words may as well be classes


def _image_path(file: File) -> str:
    return file.name.rpartition(".")[0]


def is_text(file: File) -> bool:
    return names.suffix(file.name) in ("txt", "caption") and names.may_be_data(file.name)


def _are_words(content: str) -> bool:
    """Boxes and points are mostly digits."""
    return sum(map(str.isalpha, content)) > sum(map(str.isdigit, content))


def find(tree: Tree) -> Found | None:
    """Where they are, if most images have a namesake that holds words."""
    stems = {names.stem(image.name) for image in tree.files("image")}
    every = filter(is_text, tree.files("txt", ""))
    files = [file for file in every if file.size and names.stem(_image_path(file)) in stems]
    folders, counts = {names.folder_of(file.name) for file in files}, tree.folders("txt", "")
    if 2 * sum(counts[folder] for folder in folders) <= tree.kinds()["image"]:
        return None
    texts = [text.decode(head(x), "replace") for x in index_files.spread(files, _FILES_OPENED)]
    if 2 * sum(map(_are_words, texts)) <= len(texts):
        return None
    return Found(sorted(folders), 2 * sum(len(x.split()) > 2 for x in texts) > len(texts))


def unread_list(tree: Tree) -> File | None:
    """A file that is named for captions, and mentions one of the images."""
    images = [names.base_name(image.name).encode() for image in tree.files("image")]
    files = (
        x for x in tree.files("txt", "csv", "tsv", "json", "jsonl") if COLUMN in x.name.lower()
    )
    largest = index_files.largest(files, _FILES_OPENED)
    return next((x for x in largest if any(map(head(x).__contains__, images))), None)


def parse(file: File) -> Annotation:
    try:
        caption = text.decode(text.read_label_file(file)).strip()
        sample = Sample(file.name, extra={COLUMN: caption})
    except Rejection as rejection:
        sample = flag(Sample(file.name), rejection.code, rejection.detail)
    return Annotation(sample, _image_path(file))
