"""One chip's figures as tt-npe defines them, which is what tt-metal's report columns hold."""

from collections import Counter
from collections.abc import Mapping

from ._results import Chip, OpResult

# tt-npe takes this off a trace's span, for the profiler's closing marker.
GOLDEN_MARGIN_CYCLES = 20


def golden_cycles(op: OpResult, chip: Chip) -> int:
    is_trace = any(processor.measured_end is not None for processor in op.processors)
    return max(0, (chip.measured_cycles or 0) - (GOLDEN_MARGIN_CYCLES if is_trace else 0))


def rescaled(percent: float | None, from_cycles: int, to_cycles: int) -> float:
    """A utilisation over one span, restated over another."""
    return (percent or 0) * from_cycles / to_cycles if to_cycles else 0.0


def dram_util(chip: Chip, cycles: int) -> float:
    return rescaled(chip.dram_util_pct, chip.measured_cycles or chip.predicted_cycles, cycles)


def dram_util_per_controller(op: OpResult, chip: Chip, cycles: int) -> dict[int, float]:
    channels = [channel for channel in op.dram_channels if channel.device == chip.device]
    per_controller = Counter(channel.controller for channel in channels)
    utils: dict[int, float] = {}
    for channel in channels:
        if channel.util_pct > 0:
            share = rescaled(channel.util_pct, chip.predicted_cycles, cycles)
            utils[channel.controller] = (
                utils.get(channel.controller, 0) + share / per_controller[channel.controller]
            )
    return utils


def ethernet_util_per_core(op: OpResult, chip: Chip, cycles: int) -> dict[tuple[int, int, int], float]:
    """By device, row and column."""
    return {
        (link.device, link.y, link.x): rescaled(link.util_pct, op.predicted_cycles, cycles)
        for link in op.ethernet_links
        if link.device == chip.device
    }


def controllers_text(utils: Mapping[int, float]) -> str:
    return " ".join(f"c{index}:{util:.1f}%" for index, util in sorted(utils.items())) or "-"


def ethernet_text(utils: Mapping[tuple[int, int, int], float]) -> str:
    cores = sorted(utils.items())
    return " ".join(f"({chip},{row},{col}):{util:.1f}%" for (chip, row, col), util in cores) or "-"


def report_cells(op: OpResult, chip: Chip) -> dict[str, object]:
    cycles = golden_cycles(op, chip)
    delay = chip.predicted_cycles - chip.congestion_free_cycles
    multicast_util = sum(noc.multicast_link_util_pct for noc in chip.nocs) / len(chip.nocs)
    return {
        "NOC UTIL (%)": round(sum(noc.link_util_pct for noc in chip.nocs) / len(chip.nocs), 1),
        "MULTICAST NOC UTIL (%)": round(multicast_util, 1),
        "DRAM BW UTIL (%)": round(dram_util(chip, cycles), 1),
        "DRAM BW UTIL PER CTRL (%)": controllers_text(dram_util_per_controller(op, chip, cycles)),
        "ETH BW UTIL (%)": ethernet_text(ethernet_util_per_core(op, chip, cycles)).replace(",", ";"),
        "NPE CONG IMPACT (%)": round(rescaled(100, delay, chip.predicted_cycles), 2),
    }
