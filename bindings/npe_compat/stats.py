"""tt-npe's result classes."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, fields
from typing import Any

import npe
from npe._results.noc_columns import (
    chip_figures,
    congestion_impact,
    controllers_text,
    ethernet_text,
)

from .workload import Coord

WHOLE_MESH = -1


@dataclass
class DeviceStats:
    completed: bool = False
    wallclock_runtime_us: int = 0
    golden_cycles: int = 0
    estimated_cycles: int = 0
    estimated_cong_free_cycles: int = 0
    cycle_prediction_error: float = 0.0
    overall_avg_link_demand: float = 0.0
    overall_avg_link_util: float = 0.0
    overall_max_link_demand: float = 0.0
    overall_max_link_util: float = 0.0
    overall_avg_niu_demand: float = 0.0
    overall_max_niu_demand: float = 0.0
    overall_avg_noc0_link_demand: float = 0.0
    overall_avg_noc0_link_util: float = 0.0
    overall_max_noc0_link_demand: float = 0.0
    overall_avg_noc1_link_demand: float = 0.0
    overall_avg_noc1_link_util: float = 0.0
    overall_max_noc1_link_demand: float = 0.0
    overall_avg_mcast_write_link_util: float = 0.0
    dram_bw_util: float = 0.0
    dram_bw_util_sim: float = 0.0
    dram_bw_util_per_controller: dict[int, float] = field(default_factory=dict)
    eth_bw_util_per_core: dict[Coord, float] = field(default_factory=dict)

    def getCongestionImpact(self) -> float:
        return congestion_impact(self.estimated_cycles, self.estimated_cong_free_cycles)

    def getDramBwUtilPerControllerStr(self) -> str:
        return controllers_text(self.dram_bw_util_per_controller)

    def getEthBwUtilPerCoreStr(self) -> str:
        cores = self.eth_bw_util_per_core.items()
        return ethernet_text({(at.device_id, at.row, at.col): util for at, util in cores})

    def getAggregateEthBwUtil(self) -> float:
        return sum(self.eth_bw_util_per_core.values()) / (len(self.eth_bw_util_per_core) or 1)

    def __str__(self) -> str:
        lines = [
            ("congestion impact", f"{self.getCongestionImpact():.1f}%"),
            ("estimated cycles", self.estimated_cycles),
            ("golden cycles", self.golden_cycles),
            ("cycle pred error", f"{self.cycle_prediction_error:.1f}%"),
            ("DRAM BW Util", f"{self.dram_bw_util:.1f}% (using golden)"),
            ("DRAM BW Util", f"{self.dram_bw_util_sim:.1f}% (using estimated)"),
            ("ETH BW Util", f"{self.getAggregateEthBwUtil():.1f}%"),
            ("avg Link util", f"{self.overall_avg_link_util:.1f}%"),
            ("avg Mcast link util", f"{self.overall_avg_mcast_write_link_util:.1f}%"),
            ("max Link util", f"{self.overall_max_link_util:.1f}%"),
            ("avg Link demand", f"{self.overall_avg_link_demand:.1f}%"),
            ("max Link demand", f"{self.overall_max_link_demand:.1f}%"),
            ("avg NIU  demand", f"{self.overall_avg_niu_demand:.1f}%"),
            ("max NIU  demand", f"{self.overall_max_niu_demand:.1f}%"),
            ("wallclock time", f"{self.wallclock_runtime_us} us"),
        ]
        return "".join(f"{label:>21}: {value}\n" for label, value in lines)


class Stats:
    def __init__(self) -> None:
        self.per_device_stats: dict[int, DeviceStats] = {}

    def __getattr__(self, name: str) -> Any:
        """Before tt-npe modelled several chips the figures stood here, and its examples say so."""
        if name.startswith("_") or WHOLE_MESH not in vars(self).get("per_device_stats", ()):
            raise AttributeError(name)
        return getattr(self.per_device_stats[WHOLE_MESH], name)

    def __str__(self) -> str:
        return str(self.per_device_stats.get(WHOLE_MESH, DeviceStats()))

    __repr__ = __str__


def per_chip_stats(
    op: npe.OpResult,
    loads: Sequence[Mapping[str, Any]],
    modelled_chips: Iterable[int],
    wallclock_s: float,
    golden: Mapping[int, tuple[int, int]] | None = None,
) -> dict[int, DeviceStats]:
    """Chips that took no part have zeros."""
    stats = {chip: DeviceStats(completed=True) for chip in modelled_chips}
    for chip, load in zip(op.chips, loads, strict=True):
        figures = chip_figures(op, chip, load, (golden or {}).get(chip.device))
        cores = {Coord(*core): util for core, util in figures.pop("eth_bw_util_per_core").items()}
        stats[chip.device] = DeviceStats(**figures, eth_bw_util_per_core=cores)
    for chip_stats in stats.values():
        chip_stats.wallclock_runtime_us = round(wallclock_s * 1e6)
    return stats


def whole_mesh_stats(chips: Sequence[DeviceStats]) -> DeviceStats:
    """The longest chip's times, and loads averaged over all the chips during that time."""
    times = (
        "wallclock_runtime_us",
        "golden_cycles",
        "estimated_cycles",
        "estimated_cong_free_cycles",
    )
    mesh = DeviceStats(
        completed=True, **{name: max(getattr(c, name) for c in chips) for name in times}
    )
    if mesh.golden_cycles:
        mesh.cycle_prediction_error = 100 * (mesh.estimated_cycles / mesh.golden_cycles - 1)

    def share(chip: DeviceStats, over_golden: bool) -> float:
        span = "golden_cycles" if over_golden and mesh.golden_cycles else "estimated_cycles"
        return float(getattr(chip, span) / (getattr(mesh, span) or 1) / len(chips))

    for chip in chips:
        for name in (part.name for part in fields(DeviceStats) if part.type is float):
            if name != "cycle_prediction_error":
                weight = 1 / len(chips) if "_max_" in name else share(chip, name == "dram_bw_util")
                setattr(mesh, name, getattr(mesh, name) + weight * getattr(chip, name))
        controllers = mesh.dram_bw_util_per_controller
        for index, util in chip.dram_bw_util_per_controller.items():
            controllers[index] = controllers.get(index, 0) + share(chip, True) * util
        mesh.eth_bw_util_per_core |= chip.eth_bw_util_per_core
    return mesh
