"""Cameras, behind the one interface in `base`."""
