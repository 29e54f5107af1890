"""Models that see a whole fruit at once, after Unay and Gosselin (2006)."""
