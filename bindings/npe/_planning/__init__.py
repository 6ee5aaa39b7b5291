"""The plan: each op's options, and the layouts that neighbours share."""
