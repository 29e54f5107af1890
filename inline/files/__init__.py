"""Captures, labels and settings on disk."""
