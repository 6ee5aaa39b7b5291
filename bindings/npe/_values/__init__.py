"""Devices, changes and the steps between programs and runs, with ttnn's names for things."""
