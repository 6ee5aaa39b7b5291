"""tt-npe's binding, on libnpe's model."""

from npe_compat.api import API, Config, InitAPI
from npe_compat.api import Failure as Exception
from npe_compat.stats import DeviceStats, Stats
from npe_compat.workload import (
    Coord,
    MulticastCoordSet,
    NocType,
    Phase,
    Transfer,
    Workload,
    createWorkloadFromJSON,
)

__all__ = [
    "API",
    "Config",
    "Coord",
    "DeviceStats",
    "Exception",
    "InitAPI",
    "MulticastCoordSet",
    "NocType",
    "Phase",
    "Stats",
    "Transfer",
    "Workload",
    "createWorkloadFromJSON",
]

# Pickles name a class by its module, and must not name a private one.
for _name in __all__:
    globals()[_name].__module__ = __name__
    globals()[_name].__name__ = globals()[_name].__qualname__ = _name
