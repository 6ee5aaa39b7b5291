"""Chooses the ops' layouts together, since neighbours that differ need a conversion."""

import itertools
import math
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from .._values.flow import Call, RunTensor
from .._values.ttnn_objects import Document, first_output
from .plan_options import LEAST_SURE_SPEEDUP, OUTPUT, Option


@dataclass(frozen=True)
class Feed:
    """One op's output is the next one's input. Ops are named by their groups' numbers."""

    producer: int
    consumer: int
    input: int
    is_only_use: bool


def find_feeds(
    calls: Sequence[Call], tensors: Sequence[RunTensor], group_of_row: Mapping[int | None, int]
) -> Counter[Feed]:
    """How often each feed occurs. Across other ops, nothing tells if L1 could keep a tensor."""
    feeds: Counter[Feed] = Counter()
    latest: dict[int, int] = {}  # Each chip's call.
    for index, call in enumerate(calls):
        if call.id is None:
            continue
        before, latest[call.chip] = latest.get(call.chip), index
        producers = [tensors[edge.tensor].producer for edge in call.inputs]
        if before is None or before not in producers:
            continue
        groups = [group_of_row.get(one.report_row) for one in (calls[before], call)]
        if groups[0] is not None and groups[1] is not None:
            position = producers.index(before)
            is_only_use = set(tensors[call.inputs[position].tensor].users) == {index}
            feeds[Feed(groups[0], groups[1], position, is_only_use)] += 1
    return feeds


def conversion(call: Document, tensor: str, memory: Document) -> Document:
    """The op that brings an input to its new memory, or takes the output back from there."""
    own = first_output(call) if tensor == OUTPUT else call["inputs"][int(tensor)]
    source, target = (memory, own["memory"]) if tensor == OUTPUT else (own["memory"], memory)
    function = {
        (False, False): "copy",
        (False, True): "interleaved_to_sharded",
        (True, False): "sharded_to_interleaved",
        (True, True): "reshard",
    }[source["layout"] != "interleaved", target["layout"] != "interleaved"]
    return {
        **{
            key: call[key] for key in ("format", "version", "device", "compute_grid") if key in call
        },
        "op": function,
        "inputs": [own | {"memory": source, "name": None}],
        "output": {"memory": target},
    }


@dataclass(frozen=True)
class Link:
    """Equal ops in the chain, with their options. The first keeps every layout."""

    calls: int
    time_ns: float  # Of all the calls.
    options: Sequence[Option]
    conversion_ns: Callable[[str, Document], float]  # Of one tensor, to or from that memory.


class LayoutChain:
    def __init__(self, links: Mapping[int, Link], feeds: Counter[Feed]) -> None:
        self._links = links
        self._feeds: dict[int, list[tuple[Feed, int]]] = {group: [] for group in links}
        for feed, count in feeds.items():
            ends = {feed.producer, feed.consumer}
            for group in ends if ends <= links.keys() else ():
                self._feeds[group].append((feed, count))
        self.chosen = {group: link.options[0] for group, link in links.items()}
        # Neither of two neighbours may gain alone, so they are also changed together.
        teams: list[tuple[int, ...]] = [(group,) for group in links]
        teams += sorted({(f.producer, f.consumer) for own in self._feeds.values() for f, _ in own})
        while sum(map(self._improve, teams)):
            pass

    def conversion_ns(self, group: int) -> float:
        """For the tensors that it moves and that no neighbour shares."""
        link, moved = self._links[group], self.chosen[group].moved
        unshared = dict.fromkeys(moved, link.calls)
        for feed, count in self._feeds[group]:
            made = self.chosen[feed.producer].moved.get(OUTPUT)
            if made is None or made != self.chosen[feed.consumer].moved.get(str(feed.input)):
                continue
            if feed.consumer == group:
                unshared[str(feed.input)] -= count
            if feed.producer == group and feed.is_only_use:
                unshared[OUTPUT] -= count
        return sum(
            count * link.conversion_ns(name, moved[name])
            for name, count in unshared.items()
            if count
        )

    def _sure_ns(self, group: int) -> float:
        """At the low end of its range. Moving a tensor must be worth the edit."""
        option = self.chosen[group]
        margin = LEAST_SURE_SPEEDUP if option.moved else 1
        return margin * (
            self._links[group].time_ns / option.speedup_range[0] + self.conversion_ns(group)
        )

    def _improve(self, team: tuple[int, ...]) -> bool:
        feeds = [feed for group in team for feed, _ in self._feeds[group]]
        touched = sorted({*team, *(end for one in feeds for end in (one.producer, one.consumer))})

        def cost_ns(options: Sequence[Option]) -> float:
            self.chosen.update(zip(team, options, strict=True))
            return math.fsum(map(self._sure_ns, touched))

        present = tuple(self.chosen[group] for group in team)
        choices = itertools.product(*(self._links[group].options for group in team))
        best = min([present, *choices], key=cost_ns)  # A tie keeps the present one.
        self.chosen.update(zip(team, best, strict=True))
        return best is not present
