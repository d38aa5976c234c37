"""From samples to a published dataset, as plain functions."""
