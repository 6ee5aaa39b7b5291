"""Runs a ttnn script on a mock device, and records what it launches."""
