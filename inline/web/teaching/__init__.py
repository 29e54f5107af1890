"""What the teaching page does with recordings."""
