"""Where a holdout's fits start: documented figures and round guesses, none of them fitted."""

from collections.abc import Iterable

from .._core import Device

_KERNEL_COSTS = {"issue": 30, "peer": 10, "timer": 50, "spread": 400, "page": 200, "batch": 50}


def neutral_constants(device: Device) -> dict[str, float]:
    flit_bytes = device.constant("flit_bytes")
    router_costs = ("worker", "send", "receive", "deliver", "forward", "credit", "ring", "2d")
    return {
        "link_flits_per_cycle": 1,
        "l1_noc0_bytes_per_cycle": flit_bytes,
        "l1_noc1_bytes_per_cycle": flit_bytes,
        "l1_total_bytes_per_cycle": 4 * flit_bytes,
        "l1_read_cycles": 50,
        "l1_write_cycles": 50,
        "dram_bytes_per_cycle": 0.9 * device.constant("dram_peak_bytes_per_cycle"),
        "dram_read_cycles": 200,
        "dram_write_cycles": 100,
        "dram_pending_reads": 32,
        "dram_queue_bytes": 4096,
        "dram_twtr_ns": 30,
        "dram_partial_write_ns": 30,
        "multicast_setup_cycles": 10,
        "traced_max_issue_cycles": 2 * device.constant("traced_issue_cycles"),
        "ethernet_latency_cycles": 500,
    } | {f"fabric_{name}_cycles": 100 for name in router_costs}


def neutral_kernel_costs(names: Iterable[str]) -> dict[str, float]:
    return {
        name: _KERNEL_COSTS.get(name.rpartition(".")[2], 0)
        for name in names
        if not name.startswith("op.")
    }
