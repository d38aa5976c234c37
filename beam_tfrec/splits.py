"""Recognising splits in the names of files and folders."""

import re
import unicodedata
from functools import lru_cache

_SPELLINGS = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("val", "valid", "validate", "validation"), "val"),
    **dict.fromkeys(("test", "testing", "testdev"), "test"),
    "trainval": "trainval",
    "minival": "minival",
}
# These count only where they are all that a name says, or all that tells it from its neighbour.
_TRANSLATIONS = {
    word: split
    for split, translations in {
        "train": """entrenamiento entrenar treino treinamento entrainement entraînement
            apprentissage addestramento trainieren trainingsdaten trening treningowy latih pelatihan
            eğitim egitim обучение обучающая тренировка 训练集 訓練集 训练 訓練 学習 학습 훈련""",
        "val": """validacion validación validar validacao validação validazione validierung
            validierungsdaten validatie walidacja walidacyjny validasi doğrulama dogrulama
            валидация валидационная 验证集 驗證集 验证 驗證 検証 검증""",
        "test": """prueba pruebas teste testen testdaten testowy uji pengujian тест тестовая
            тестирование 测试集 測試集 测试 測試 テスト 테스트""",
    }.items()
    for word in translations.split()
}
# Chinese, Japanese and Korean put no space after a word.
_UNSPACED = re.compile("|".join(word for word in _TRANSLATIONS if word >= "\u3040"))
IMAGE_WORDS = frozenset(
    {
        *("image", "images", "img", "imgs", "jpeg", "jpg", "jpgs", "png", "pngs", "jpegimages"),
        *("pngimages", "photo", "photos", "pic", "pics", "picture", "pictures", "frames"),
    }
)
ANNOTATION_WORDS = frozenset(
    {
        *("annotation", "annotations", "annot", "annots", "anno", "annos", "ann", "anns"),
        *("label", "labels", "xml", "xmls", "txt"),
    }
)
_FILLER = IMAGE_WORDS | ANNOTATION_WORDS | {"data", "dataset", "set", "obj", "seg", "split"}


def words_apart(name: str) -> str:
    """`trainImages` as `train_Images`."""
    return re.sub(r"(?<=[a-z])(?=[A-Z])", "_", name)


def words(name: str) -> list[str]:
    """The lower-case words of a name, without its digits and punctuation."""
    return re.findall(r"[^\W\d_]+", words_apart(name).lower())


def in_english(name: str) -> list[str]:
    """Its words, with those for splits translated."""
    spaced = _UNSPACED.sub(r" \g<0> ", unicodedata.normalize("NFC", name))
    return [_TRANSLATIONS.get(word, word) for word in words(spaced)]


def split_in_name(name: str) -> str | None:
    """The split that a file's name mentions, as in `instances_val2017.json`."""
    found = {_SPELLINGS[word] for word in words(name) if word in _SPELLINGS}
    if found == {"train", "val"}:
        return "trainval"
    return found.pop() if len(found) == 1 else None


def is_plain_folder(folder: str) -> bool:
    """Whether a name says only that the folder holds images, annotations or data."""
    return (_FILLER | {"all", "voc", "yolo", "coco"}).issuperset(words(folder) or ["?"])


@lru_cache(maxsize=4096)
def split_of_folder(folder: str) -> str | None:
    """The split that one folder is named for: `valid` or `train_images`, not `train_station`."""
    english = in_english(folder)
    plain = all(word in _SPELLINGS or word in _FILLER for word in english)
    return split_in_name(" ".join(english)) if plain else None


@lru_cache(maxsize=4096)
def split_of_folders(folders: str) -> str | None:
    """The split that the innermost such folder of a path is named for."""
    return next(filter(None, map(split_of_folder, reversed(folders.split("/")))), None)


def split_of_file(name: str) -> str | None:
    """The split of a file that describes many samples: by its own name, else by its folder's."""
    folders, _, base = name.rpartition("/")
    return split_in_name(base) or split_of_folders(folders)


def canonical_split(name: str) -> str:
    """The name under which a split is written: `valid` and `val2017` are `val`."""
    if match := re.fullmatch(r"([a-z]+)(\d{4})?", name.lower()):
        name = _SPELLINGS.get(match[1], name)
    return re.sub(r"\W+", "_", name)


def written_split(text: str) -> str | None:
    """The split that a cell or a file's name spells out. A blank, or `all`, names none."""
    return None if text.lower() in ("", "all") else canonical_split(text)
