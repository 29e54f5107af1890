"""Finding classes without labels."""
