#!/usr/bin/env python3
"""tt-npe's merging of per-chip traces."""

import sys

from npe_compat.merge import ProcessingError, TopologyGraph, main, process_traces

__all__ = ["ProcessingError", "TopologyGraph", "main", "process_traces"]

if __name__ == "__main__":
    sys.exit(main())
