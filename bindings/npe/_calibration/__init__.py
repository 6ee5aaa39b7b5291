"""Measurements, the scores against them, and the fits to them."""
