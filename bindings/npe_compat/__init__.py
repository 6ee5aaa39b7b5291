"""tt-npe's interfaces, on top of `npe`. Private: import them by tt-npe's own module names."""

import logging
import os

# Where tt-npe prints a reason and returns None, this layer logs the reason.
log = logging.getLogger("tt_npe")


def demand_in_bytes_by_default() -> bool:
    """For callers such as tt-metal, which pass no option of ours."""
    return os.environ.get("NPE_TIMELINE_DEMAND") == "bytes"


# An op's timeline keeps the timestep that was asked for, up to this many steps.
MOST_TIMELINE_STEPS = 1_000_000
