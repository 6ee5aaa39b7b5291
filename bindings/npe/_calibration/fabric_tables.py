"""Reads the measurements of tt-metal's fabric tests, and names the pattern of each row."""

import re
from pathlib import Path
from typing import Any

from .._support.files import read_table
from .._values.devices import describe
from .silicon import Cells, SiliconRow

SYSTEM_OF_FILE = {
    f"{kind}_{name}": system
    for kind in ("bandwidth", "latency")
    for name, system in {
        "wormhole_b0_t3k": "T3K",
        "wormhole_b0_galaxy": "GALAXY",
        "blackhole_p150_x4": "P150_X4",
        "blackhole_p150_x8": "P150_X8",
        "blackhole_blackhole_galaxy": "BLACKHOLE_GALAXY",
    }.items()
}
_PATTERN_OF_TEST = {
    "neighborexchangeunicast": "neighbour-exchange",
    "neighborexchangelinear": "neighbour-exchange",
    "linearmulticast": "line-multicast",
    "custommaxpacketsizelinear": "line-multicast",
    "unidirlinearmulticast": "one-way-line-multicast",
    "singlesenderlinearunicastalldevices": "one-sender-line-unicast",
    "singlesenderlinearmulticastalldevices": "one-sender-line-multicast",
    "fullringmulticast": "full-ring-multicast",
    "fullringunicast": "full-ring-unicast",
    "halfringmulticast": "half-ring-multicast",
    "meshmulticast": "mesh-multicast",
    "custommaxpacketsizemesh": "mesh-multicast",
    "torusalltoallmulticast": "mesh-multicast",
    "singlesendermeshunicastalldevices": "one-sender-mesh-unicast",
}
_SHAPES = {
    "linear": "line",
    "ring": "ring",
    "mesh": "mesh",
    "torus": "torus",
    "neighborexchange": "neighbours",
}
_DELIVERIES = {
    "noc_unicast_write": "write",
    "noc_unicast_scatter_write": "scatter",
    "noc_fused_unicast_atomic_inc": "fused",
}


def _bandwidth_fields(cells: Cells, test: str, system: str) -> dict[str, Any]:
    if test not in _PATTERN_OF_TEST:
        raise cells.reject("test", "the name of a known fabric test")
    spec = {
        "pattern": f"fabric-{_PATTERN_OF_TEST[test]}",
        "bytes": cells.integer("packet_bytes"),
        "links": cells.integer("links"),
    }
    if test.startswith("custommax"):
        spec["slot_bytes"] = spec["bytes"]
    if system == "T3K":  # Measured with newer test code than the rest.
        spec["senders"] = "direction"
    return spec


def read_fabric_file(path: Path) -> list[SiliconRow]:
    """A row's cycles are those of one hop, or of one packet on the busiest link."""
    system = SYSTEM_OF_FILE[path.stem]
    clock_ghz = describe(system).constant("clock_ghz")
    header, lines = read_table(path, "ntype")
    rows = []
    for line, values in lines:
        cells = Cells(path, line, header, values)
        test = re.sub(r"\d+k$", "", cells.text("test"))
        if path.stem.startswith("latency"):
            spec = {"pattern": "fabric-latency", "bytes": cells.integer("payload_bytes")}
            nanoseconds = cells.number("per_hop_avg_ns")
        else:
            spec = _bandwidth_fields(cells, test, system)
            nanoseconds = 1e9 / cells.number("packets_per_s")
        spec["shape"] = _SHAPES[cells.choice("topology", *_SHAPES)]
        spec["delivery"] = _DELIVERIES[cells.choice("ntype", *_DELIVERIES)]
        family = f"{system} {path.stem.partition('_')[0]}"
        rows.append(SiliconRow(family, line, spec, nanoseconds * clock_ghz, test))
    return rows
