"""What a line is told: its hardware and geometry, its recipe and models, and its references."""
