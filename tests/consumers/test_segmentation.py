"""Model Garden's segmentation parser gets the ids that the masks were drawn with."""

import numpy as np
from official.vision.dataloaders import segmentation_input

from tests.consumers.test_model_garden import decoded
from tests.helpers import convert, write
from tests.test_segmentation import IDS, in_voc, pairs


def test_palette_masks(tmp_path):
    ids = np.array([0, 9, 12], np.uint8)[IDS]
    ids[0] = 255
    convert("segmentation", write(tmp_path / "in", pairs(in_voc(ids))), tmp_path / "out")
    parser = segmentation_input.Parser(list(ids.shape))
    records = decoded(tmp_path / "out", segmentation_input.Decoder())
    [(image, labels)] = records.map(parser.parse_fn(is_training=False))
    assert image.shape == (*ids.shape, 3)
    np.testing.assert_array_equal(labels["masks"][..., 0], ids)
    np.testing.assert_array_equal(labels["valid_masks"][..., 0], ids != 255)
