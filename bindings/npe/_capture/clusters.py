"""The cluster descriptors with which tt-metal mocks each system."""

from typing import Any

from .._support.errors import DeviceError

Link = tuple[int, int, int, int]  # A chip and its Ethernet channel, and the other end's.

# The field of a board's id that tt-metal reads its type from.
_BOARD_CODES = {"n150": 0x18, "n300": 0x14, "p100": 0x43, "p150": 0x41, "p300": 0x44}
_BOARD_CODE_SHIFT = 36


def _pairs(*links: Link) -> list[Link]:
    """Chips are joined by two links, on neighbouring channels."""
    return [(a, one + i, b, other + i) for a, one, b, other in links for i in (0, 1)]


def _within_n300s(count: int) -> list[Link]:
    return _pairs(*((chip, 8, count + chip, 0) for chip in range(count)))


_T3K_CABLES = _pairs(
    *((0, 6, 2, 6), (0, 14, 1, 14), (1, 0, 3, 0), (2, 14, 3, 14), (4, 6, 5, 6), (6, 6, 7, 6))
)
_T3K_PLACES = [(1, 0), (1, 1), (2, 0), (2, 1), (0, 0), (0, 1), (3, 0), (3, 1)]

# The type of board, the chips of each, the links, and each Wormhole's place in its mesh.
_SYSTEMS: dict[str, tuple[str, list[list[int]], list[Link], list[tuple[int, int]]]] = {
    "N150": ("n150", [[0]], [], [(0, 0)]),
    "N300": ("n300", [[0, 1]], _within_n300s(1), [(0, 0), (1, 0)]),
    "T3K": ("n300", [[i, 4 + i] for i in range(4)], _T3K_CABLES + _within_n300s(4), _T3K_PLACES),
    "P100": ("p100", [[0]], [], []),
    "P150": ("p150", [[0]], [], []),
    "P150_X2": ("p150", [[0], [1]], _pairs((0, 4, 1, 4)), []),
    "P300": ("p300", [[0, 1]], _pairs((0, 8, 1, 2)), []),
}


def mocked_system(name: str) -> str:
    """The built-in system of that name, in any letter case. Raises DeviceError if there is none."""
    if name.upper() not in _SYSTEMS:
        raise DeviceError(f"ttnn can be run on a mock of {', '.join(_SYSTEMS)}, not of '{name}'")
    return name.upper()


def _harvesting(board: str, place: int) -> dict[str, Any]:
    """With two rows of an N300 harvested, the mock checks ops against one row too few."""
    if board.startswith("n"):
        return {"noc_translation": True, "harvest_mask": 1}
    return {
        "noc_translation": True,
        "harvest_mask": 0b11 << 6,
        "dram_harvesting_mask": 0b1000 if board == "p100" else 0,
        "eth_harvesting_mask": (1 << 14) - 1 if board == "p100" else 0b1001 << 5,
        "pcie_harvesting_mask": 0b01 if board == "p300" and place == 1 else 0b10,
    }


def cluster_descriptor(system: str) -> dict[str, Any]:
    board, boards, links, places = _SYSTEMS[mocked_system(system)]
    chips = sorted(chip for own in boards for chip in own)
    is_wormhole = bool(places)
    first_id = _BOARD_CODES[board] << _BOARD_CODE_SHIFT
    return {
        "arch": dict.fromkeys(chips, "wormhole_b0" if is_wormhole else "blackhole"),
        "chips": {chip: [*place, 0, 0] for chip, place in enumerate(places)},
        "chip_unique_ids": {chip: chip + 1 for chip in chips},
        "ethernet_connections": [
            [{"chip": a, "chan": one}, {"chip": b, "chan": other}] for a, one, b, other in links
        ],
        "chips_with_mmio": [{c: c} for own in boards for c in (own[:1] if is_wormhole else own)],
        "harvesting": {
            chip: _harvesting(board, place) for own in boards for place, chip in enumerate(own)
        },
        "asic_locations": {chip: place for own in boards for place, chip in enumerate(own)},
        "boards": [
            [{"board_id": first_id + 1 + index}, {"board_type": board}, {"chips": own}]
            for index, own in enumerate(boards)
        ],
    }
