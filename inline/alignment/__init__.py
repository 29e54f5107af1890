"""Measuring where the cameras and the nozzles really are, with a printed sheet."""
