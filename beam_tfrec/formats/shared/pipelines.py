"""Answers that send the user to a pipeline."""

AS_CLASSES = "python -m pipelines.classification", "The images' paths give their classes."
AS_MASKS = "python -m pipelines.segmentation", "Each image has a mask, and no class."
