"""What a line keeps: previews, lots and counts, pictures, the archive of its settings, recordings and reports."""
