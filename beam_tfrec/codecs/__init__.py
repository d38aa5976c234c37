"""Bytes and what they hold: JPEG, PNG, pixels, Examples and TFRecord's framing."""
