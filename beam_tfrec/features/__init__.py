"""Each kind of annotation."""
