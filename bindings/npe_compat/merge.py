"""Merges an op's per-chip traces and spells out their fabric paths. libnpe itself needs neither."""

import argparse
import itertools
import json
from collections.abc import Iterable
from typing import Any

import npe
from npe import _core
from npe._support.types import PathLike
from npe.files import read_text, write_file
from npe_cli.terminal import note

Record = dict[str, Any]

SHORTEST_SUSPECT_CYCLES = 1000


class ProcessingError(npe.Error):
    """A topology or a trace cannot be used."""


class TopologyGraph:
    def __init__(self, topology_file: PathLike) -> None:
        self._file = topology_file
        try:
            _core.fabric_paths(topology_file, None)
        except npe.Error as error:
            raise ProcessingError(str(error)) from None


def _segment(chip: int, noc: str, x: int, y: int, parent: int) -> Record:
    return {
        "device": chip,
        "noc": noc,
        "segment_start_x": x,
        "segment_start_y": y,
        "parent_id": parent,
    }


def _add_path(record: Record, crossings: list[Record]) -> None:
    """A segment has one way forward, so a router that branches gets a further one for each."""
    send = record["fabric_send"]
    path = [_segment(crossings[0]["from"][0], record["noc"], record["sx"], record["sy"], -1)]
    if mux := send.get("fabric_mux"):
        path[0] |= {"forward_x": mux["x"], "forward_y": mux["y"]}
        path.append(_segment(path[0]["device"], mux["noc"], mux["x"], mux["y"], 0))
    target = {"dx": record.get("dx"), "dy": record.get("dy"), "num_bytes": record.get("num_bytes")}
    arrival_of = {-1: len(path) - 1}
    for index, crossing in enumerate(crossings):
        sender = arrival_of[crossing["parent"]]
        if "forward_x" in path[sender]:
            path.append(
                {key: value for key, value in path[sender].items() if key != "local_writes"}
            )
            sender = len(path) - 1
        path[sender] |= {"forward_x": crossing["from"][1], "forward_y": crossing["from"][2]}
        chip, x, y = crossing["to"]
        arrival_of[index] = len(path)
        path.append(_segment(chip, "NOC_1", x, y, sender))
        if crossing["delivers"]:
            path[-1]["local_writes"] = record.get("dst", [target])
    send["path"] = path
    record["dst_device_id"] = path[-1]["device"]


def _before_first_jump(records: list[Record]) -> list[Record]:
    records.sort(key=lambda record: record["timestamp"])
    for count, (before, record) in enumerate(itertools.pairwise(records), start=1):
        if SHORTEST_SUSPECT_CYCLES < before["timestamp"] < record["timestamp"] / 2:
            return records[:count]
    return records


def process_traces(
    topology: TopologyGraph,
    trace_files: Iterable[PathLike],
    output_file: PathLike,
    remove_desynchronized_events: bool = False,
    quiet: bool = False,
) -> None:
    records: list[Record] = []
    try:
        for file in trace_files:
            routes = _core.fabric_paths(topology._file, file)
            own = json.loads(read_text(file))
            for index, crossings in routes.items():
                _add_path(own[index], crossings)
            records += own
        kept = _before_first_jump(records) if remove_desynchronized_events else records
        kept.sort(
            key=lambda r: (r.get("src_device_id", 0), r["sx"], r["sy"], r["proc"], r["timestamp"])
        )
        write_file(output_file, "[\n" + ",\n".join(map(json.dumps, kept)) + "\n]\n")
    except npe.Error as error:
        raise ProcessingError(str(error)) from None
    if len(kept) < len(records):
        note(f"warning: {len(records) - len(kept)} records after a jump in time were left out")
    if not quiet:
        print(f"Wrote {len(kept)} records to {output_file}")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("topology_file")
    parser.add_argument("output_file")
    parser.add_argument("trace_file", nargs="+", help="give them after --")
    parser.add_argument(
        "--remove_desynchronized_events", "--remove-desynchronized-events", action="store_true"
    )
    parser.add_argument("-q", "--quiet", action="store_true")
    given = parser.parse_args()
    try:
        topology = TopologyGraph(given.topology_file)
        process_traces(
            topology,
            given.trace_file,
            given.output_file,
            given.remove_desynchronized_events,
            given.quiet,
        )
    except ProcessingError as error:
        note(f"error: {error}")
        return 1
    return 0
