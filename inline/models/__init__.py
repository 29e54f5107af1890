"""Fitted models, as the line runs them."""
