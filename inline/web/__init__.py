"""The operator's and the teaching pages: one more subscriber and control client of a line."""
