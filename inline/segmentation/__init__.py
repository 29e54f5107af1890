"""Finds the classes in a capture without labels. `inline.segmentation.methods.segment` is the way in."""
