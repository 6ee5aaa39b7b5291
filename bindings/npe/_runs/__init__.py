"""Whole runs: the OpSet, and the functions that analyse, change and sweep one."""
