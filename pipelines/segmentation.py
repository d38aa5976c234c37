"""Convert images and their masks to TFRecords."""

from beam_tfrec.cli.main import pipeline

if __name__ == "__main__":
    pipeline("segmentation")
