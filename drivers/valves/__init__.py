"""Valve controllers, behind the one interface in `base`."""
