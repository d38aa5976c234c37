"""Tables: CSV, JSON Lines, Parquet and NumPy .npz."""

from beam_tfrec.formats.table.format import Table

__all__ = ["Table"]
