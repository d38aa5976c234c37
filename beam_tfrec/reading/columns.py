"""Which of a dataset's keys are columns."""

from beam_tfrec import features
from beam_tfrec.features import image
from beam_tfrec.manifest import Manifest


def columns_of(manifest: Manifest) -> list[str]:
    """The stored keys that are neither the image's own nor an annotation's."""
    if manifest.task == "table":
        return list(manifest.features)
    own = [*image.keys("raw", has_original_ids=True)]
    own += (key for feature in features.of_dataset(manifest) for key in feature.keys)
    return sorted(manifest.features.keys() - set(map(manifest.stored_key, own)))
