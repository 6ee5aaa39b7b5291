"""One chip's figures as tt-npe defines them, which is what tt-metal's report columns hold."""

from collections import Counter
from collections.abc import Mapping
from typing import Any

from .result_parts import Chip
from .results import OpResult

# tt-npe takes this off a trace's span, for the profiler's closing marker.
GOLDEN_MARGIN_CYCLES = 20
TIMESTEP_CYCLES = 32
WITH_PEAK = ("link_demand", "link_util", "niu_demand", "noc0_link_demand", "noc1_link_demand")

Figures = dict[str, Any]  # By the names of tt-npe's DeviceStats.
EthernetCore = tuple[int, int, int]  # Device, row and column.


def _rescaled(percent: float | None, from_cycles: int, to_cycles: int) -> float:
    """A utilisation over one span, restated over another."""
    return (percent or 0) * from_cycles / to_cycles if to_cycles else 0.0


def _dram_per_controller(op: OpResult, chip: Chip, cycles: int) -> dict[int, float]:
    channels = [channel for channel in op.dram_channels if channel.device == chip.device]
    per_controller = Counter(channel.controller for channel in channels)
    utils: dict[int, float] = {}
    for channel in channels:
        if channel.util_pct > 0:
            util = _rescaled(channel.util_pct, chip.active_cycles, cycles)
            share = util / per_controller[channel.controller]
            utils[channel.controller] = utils.get(channel.controller, 0) + share
    return utils


def chip_figures(
    op: OpResult, chip: Chip, load: Mapping[str, Any], golden_span: tuple[int, int] | None = None
) -> Figures:
    """`load` is from `_core.chip_loads`. tt-npe's time ends with the last data."""
    is_trace = any(processor.measured_end is not None for processor in op.processors)
    golden = max(0, (chip.measured_cycles or 0) - (GOLDEN_MARGIN_CYCLES if is_trace else 0))
    start = chip.start
    if golden_span is not None:
        start, golden = golden_span[0], golden_span[1] - golden_span[0]
    estimated = max(0, load["last_arrival"] - start)
    span = golden or estimated
    dram_span = chip.measured_cycles or chip.active_cycles

    figures = {
        "completed": True,
        "golden_cycles": golden,
        "estimated_cycles": estimated,
        "estimated_cong_free_cycles": min(estimated, max(0, load["free_last_arrival"] - start)),
        "cycle_prediction_error": _rescaled(100, estimated - golden, golden),
        "dram_bw_util": _rescaled(chip.dram_util_pct, dram_span, span),
        "dram_bw_util_sim": _rescaled(chip.dram_util_pct, dram_span, estimated),
        "dram_bw_util_per_controller": _dram_per_controller(op, chip, span),
        "eth_bw_util_per_core": {
            (link.device, link.y, link.x): _rescaled(link.util_pct, op.predicted_cycles, span)
            for link in op.ethernet_links
            if link.device == chip.device
        },
    }
    whole_steps = estimated + -estimated % load["step_cycles"]
    for name, (percent_cycles, peak_pct) in load["loads"].items():
        figures[f"overall_avg_{name}"] = percent_cycles / whole_steps if estimated else 0.0
        if name in WITH_PEAK:
            figures[f"overall_max_{name}"] = peak_pct
    return figures


def congestion_impact(estimated_cycles: int, free_cycles: int) -> float:
    return _rescaled(100, estimated_cycles - free_cycles, estimated_cycles) if free_cycles else 0.0


def controllers_text(utils: Mapping[int, float]) -> str:
    return " ".join(f"c{index}:{util:.1f}%" for index, util in sorted(utils.items())) or "-"


def ethernet_text(utils: Mapping[EthernetCore, float]) -> str:
    cores = sorted(utils.items())
    return " ".join(f"({chip},{row},{col}):{util:.1f}%" for (chip, row, col), util in cores) or "-"


def report_cells(figures: Figures) -> dict[str, object]:
    impact = congestion_impact(figures["estimated_cycles"], figures["estimated_cong_free_cycles"])
    return {
        "NOC UTIL (%)": round(figures["overall_avg_link_util"], 1),
        "MULTICAST NOC UTIL (%)": round(figures["overall_avg_mcast_write_link_util"], 1),
        "DRAM BW UTIL (%)": round(figures["dram_bw_util"], 1),
        "DRAM BW UTIL PER CTRL (%)": controllers_text(figures["dram_bw_util_per_controller"]),
        "ETH BW UTIL (%)": ethernet_text(figures["eth_bw_util_per_core"]).replace(",", ";"),
        "NPE CONG IMPACT (%)": round(impact, 2),
    }
