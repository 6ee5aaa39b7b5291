#!/usr/bin/env python3
"""tt-npe's analysis of a folder of traces, on libnpe's model. tt-metal imports this module."""

import sys

import tt_npe_pybind as npe
from npe_compat.run_stats import OpUID, Stats
from npe_compat.trace_dir import analyze_noc_traces_in_dir, main

__all__ = ["OpUID", "Stats", "analyze_noc_traces_in_dir", "main", "npe"]

# Pickles name a class by its module, and must not name a private one.
OpUID.__module__ = Stats.__module__ = Stats.Datapoint.__module__ = __name__

if __name__ == "__main__":
    sys.exit(main())
