"""Model Garden's multi-label parser reads what we write."""

import tensorflow as tf
from official.vision.dataloaders import classification_input

from tests.helpers import by_filename, convert, picture, write

ROWS = {"a.jpg": [1, 0, 1], "b.jpg": [0, 0, 0], "c.jpg": [0, 1, 0]}


def test_multi_label(tmp_path):
    files = {name: picture(n) for n, name in enumerate(ROWS)}
    files["tags.csv"] = "file,tags\na.jpg,sky cat sky\nb.jpg,\nc.jpg,dog"
    convert("classification", write(tmp_path / "in", files), tmp_path / "out", multi_label=True)
    decoder = classification_input.Decoder(is_multilabel=True)
    parser = classification_input.Parser([8, 8], num_classes=3, is_multilabel=True)
    records = tf.data.TFRecordDataset(list(map(str, tmp_path.glob("out/train-*"))))
    [(images, labels)] = records.map(decoder.decode).map(parser.parse_fn(True)).batch(3)
    assert images.shape == (3, 8, 8, 3)
    assert labels.numpy().tolist() == [ROWS[name] for name in by_filename(tmp_path / "out")]
