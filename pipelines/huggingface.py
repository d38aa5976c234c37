"""Convert Hugging Face Parquet files with images to TFRecords."""

from beam_tfrec.cli.main import pipeline

if __name__ == "__main__":
    pipeline("huggingface")
