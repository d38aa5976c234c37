"""What is written beside the shards: statistics, the page and trainers' files."""
