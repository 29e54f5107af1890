"""A simulated belt, with its cameras and its valve controller."""
