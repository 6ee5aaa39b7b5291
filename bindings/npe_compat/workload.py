"""Workloads as tt-npe builds and loads them."""

import json
import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from enum import IntEnum
from typing import Any

import npe
from npe.files import read_text

from . import log

Fields = dict[str, Any]  # One transfer, as in the workload JSON.

REQUIRED_KEYS = ("packet_size", "num_packets", "src_x", "src_y", "noc_type")
MOST_PACED_PIECES = 1024


class NocType(IntEnum):
    NOC_0 = 0
    NOC_1 = 1

    def __str__(self) -> str:
        return f"NocType.{self.name}"


@dataclass(order=True, unsafe_hash=True)
class Coord:
    device_id: int = -1
    row: int = -1
    col: int = -1


class MulticastCoordSet:
    def __init__(self, start: Coord | None = None, end: Coord | None = None) -> None:
        self._corners = (
            () if start is None or end is None else (Coord(**vars(start)), Coord(**vars(end)))
        )

    def grid_size(self) -> int:
        if not self._corners:
            return 0
        start, end = self._corners
        return (abs(end.row - start.row) + 1) * (abs(end.col - start.col) + 1)


class Transfer:
    def __init__(
        self,
        packet_size: int,
        num_packets: int,
        src: Coord,
        dst: Coord | MulticastCoordSet,
        injection_rate: float,
        phase_cycle_offset: int,
        noc_type: NocType,
    ) -> None:
        ends: dict[str, Coord] = (
            {"dst": dst}
            if isinstance(dst, Coord)
            else dict(zip(("mcast_start", "mcast_end"), dst._corners, strict=False))
        )
        self._on_one_chip = all(end.device_id == src.device_id for end in ends.values())
        self._fields: Fields = {
            "packet_size": packet_size,
            "num_packets": num_packets,
            "device_id": src.device_id,
            "injection_rate": injection_rate,
            "phase_cycle_offset": phase_cycle_offset,
            "noc_type": NocType(noc_type).name,
        }
        for name, at in ({"src": src} | ends).items():
            self._fields |= {f"{name}_x": at.col, f"{name}_y": at.row}


class Phase:
    def __init__(self) -> None:
        self._transfers: list[Transfer] = []

    def addTransfer(self, transfer: Transfer) -> None:
        self._transfers.append(transfer)


class Workload:
    def __init__(self) -> None:
        self._phases: list[list[Fields]] = []
        self._spans_chips = False
        self._golden: dict[int, tuple[int, int]] = {}
        self._trace_file: str | None = None

    def addPhase(self, phase: Phase) -> int:
        self._phases.append([transfer._fields for transfer in phase._transfers])
        self._spans_chips |= not all(transfer._on_one_chip for transfer in phase._transfers)
        return len(self._phases) - 1

    def setGoldenResultCycles(self, golden_cycles: Mapping[int, tuple[int, int]] | int) -> None:
        """Early releases took one number, for the one chip that they modelled."""
        spans = golden_cycles if isinstance(golden_cycles, Mapping) else {0: (0, golden_cycles)}
        self._golden = dict(spans)


def _paced(transfer: Fields, link_bytes_per_cycle: float) -> Iterator[Fields]:
    """Pieces that end when a source with the transfer's own injection rate would end them."""
    rate, count = transfer.get("injection_rate") or 0, transfer["num_packets"]
    if not 0 < rate < link_bytes_per_cycle or count < 1:
        yield transfer
        return
    piece = -(-count // MOST_PACED_PIECES)
    for sent in range(0, count, piece):
        packets = min(piece, count - sent)
        delay = transfer["packet_size"] * ((sent + packets) / rate - packets / link_bytes_per_cycle)
        start = transfer.get("phase_cycle_offset", 0) + round(delay)
        yield transfer | {"num_packets": packets, "phase_cycle_offset": start}


def document_of(workload: Workload, pace_below_bytes_per_cycle: float = 0) -> Fields:
    transfers = (transfer for phase in workload._phases for transfer in phase)
    pieces = [
        piece for transfer in transfers for piece in _paced(transfer, pace_below_bytes_per_cycle)
    ]
    return {"phases": [{"transfers": pieces}]}


def _usable(transfers: list[Fields], path: str) -> Iterator[Fields]:
    """tt-npe ignores unknown keys, and leaves out incomplete transfers with a message."""
    ends = (f"{end}_{axis}" for end in ("dst", "mcast_start", "mcast_end") for axis in "xy")
    known = {*REQUIRED_KEYS, *ends, "device_id", "injection_rate", "phase_cycle_offset"}
    for index, transfer in enumerate(transfers):
        if missing := [key for key in REQUIRED_KEYS if key not in transfer]:
            log.error("%s: transfer %d lacks '%s' and is left out", path, index, missing[0])
            continue
        noc = "NOC_0" if transfer["noc_type"] == "NOC_0" else "NOC_1"
        yield {key: transfer[key] for key in transfer.keys() & known} | {"noc_type": noc}


def _is_json_object(path: str) -> bool:
    with open(path, encoding="utf-8-sig", errors="replace") as file:
        return file.read(4096).lstrip().startswith("{")


def device_for(name: str) -> str:
    """tt-npe's `blackhole` has seven DRAM controllers, as a P100 does."""
    return "P100" if name == "blackhole" else name


def createWorkloadFromJSON(
    json_wl_filename: str | os.PathLike[str] = "",
    device_name: str = "",
    is_noc_trace_format: bool = False,
    verbose: bool = False,
) -> Workload | None:
    """The file's content says whether it is a trace, whatever `is_noc_trace_format` does."""
    path = os.fspath(json_wl_filename)
    workload = Workload()
    try:
        if not _is_json_object(path):
            workload._trace_file = os.path.abspath(path)
            device = device_for(device_name) if isinstance(device_name, str) else None
            npe.read_trace(path, device=device or None)
            return workload
        document = json.loads(read_text(path))
        workload._phases = [list(_usable(phase["transfers"], path)) for phase in document["phases"]]
        if cycles := document.get("golden_result", {}).get("cycles"):
            chips = {
                transfer.get("device_id", 0) for phase in workload._phases for transfer in phase
            }
            workload._golden = dict.fromkeys(chips, (0, int(cycles)))
    except (npe.Error, OSError) as error:
        log.error("%s", error)
        return None
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
        log.error("%s: not a workload (%r)", path, error)
        return None
    return workload
