"""Convert other tools' TFRecords to TFRecords."""

from beam_tfrec.cli.main import pipeline

if __name__ == "__main__":
    pipeline("tfrecord")
