"""Hardware: cameras, valve controllers and their firmware."""
