"""Repeats the published segmentation experiments with this project's code."""
