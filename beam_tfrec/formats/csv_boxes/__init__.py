"""A CSV file with one box a row."""

from beam_tfrec.formats.csv_boxes.format import CsvBoxes

__all__ = ["CsvBoxes"]
