#!/usr/bin/env python3
"""tt-npe's command for one workload, on libnpe's model."""

import sys

from npe_compat.workload_command import main

if __name__ == "__main__":
    sys.exit(main())
