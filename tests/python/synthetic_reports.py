"""Synthetic ops reports, whose true times are known."""

import csv

TENSOR = ("W_PAD[LOGICAL]", "Z_PAD[LOGICAL]", "Y_PAD[LOGICAL]", "X_PAD[LOGICAL]")
TENSOR += ("LAYOUT", "DATATYPE", "MEMORY")
KERNEL_NS, GAP_NS = "DEVICE KERNEL DURATION [ns]", "OP TO OP LATENCY [ns]"
COLUMNS = [
    *("OP CODE", "OP TYPE", "GLOBAL CALL COUNT", "DEVICE ID", "DEVICE ARCH", "ATTRIBUTES"),
    *("CORE COUNT", GAP_NS, KERNEL_NS),
    *(f"{side}PUT_0_{name}" for side in ("IN", "OUT") for name in TENSOR),
    *("METAL TRACE ID", "METAL TRACE REPLAY SESSION ID"),
]


def row(name, number, time_ns, gap_ns=500, chip=0, height=32, replay=None):
    """A call of an op that has no model."""
    cells = ["1[1]", "1[1]", f"{height}[{height}]", "64[64]", "TILE", "BFLOAT16"]
    cells.append(f"DEV_{chip}_DRAM_INTERLEAVED")
    first = [name, "tt_dnn_device", 1024 * number + chip, chip, "wormhole_b0", "{}", 8]
    trace = ["", ""] if replay is None else [0, replay]
    return dict(zip(COLUMNS, [*first, gap_ns, time_ns, *cells, *cells, *trace], strict=True))


def signpost(name):
    return {"OP CODE": name, "OP TYPE": "signpost"}


def read_rows(file):
    with open(file, newline="") as stream:
        return list(csv.DictReader(stream))


def write(file, rows, without=()):
    columns = dict.fromkeys(key for one in rows for key in one if key not in without)
    with open(file, "w", newline="") as stream:
        writer = csv.DictWriter(stream, sorted(columns, key=_place), extrasaction="ignore")
        writer.writeheader()
        writer.writerows(rows)
    return file


def _place(column):
    return COLUMNS.index(column) if column in COLUMNS[:9] else len(COLUMNS)
