"""Traffic that needs no trace: programs by hand, patterns, and the stepped network."""
