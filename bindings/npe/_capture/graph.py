"""Makes an `npe-graph` document of what the hook recorded. docs/formats.md gives its keys."""

import contextlib
import json
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from .._support.errors import InputError
from .attributes import Recorded, corners_in, named_attributes
from .sites import site_document, with_other_sites

Document = dict[str, Any]
Event = list[Any]
_LOADING_FUNCTIONS = ("ttnn.from_torch", "ttnn.as_tensor")
GRAPH_VERSION = 1
FOLLOWED_RELEASE = "0.81"
NAMED_LINES = 5


def _spec_of(shape: str, dtype: str, layout: str, memory: str) -> Document:
    def word(pattern: str, text: str) -> str:
        return "".join(re.findall(pattern + r"::(\w+)", text)[:1]).lower()

    shards = memory.partition("nd_shard_spec")[0]
    place: Document = {
        "buffer": word("BufferType", memory).removesuffix("_small"),
        "layout": word("TensorMemoryLayout", memory).removesuffix("_sharded"),
    }
    if sides := re.search(r"shape=\[(\d+), (\d+)\]", shards):
        place |= {"core_ranges": corners_in(shards), "shard_shape": [*map(int, sides.groups())]}
        place["orientation"] = word("ShardOrientation", shards)
    return {
        "shape": [*map(int, re.findall(r"\d+", shape))] or [1],
        "dtype": word("DataType", dtype),
        "layout": word("Layout", layout),
        "memory": place,
    }


def _core_count(op: Recorded) -> int | None:
    """Those that have a circular buffer, where ttnn tells."""
    ranges = re.findall(r"\[(\d+)-(\d+) - (\d+)-(\d+)\]", "".join(op["buffer_cores"]))
    cores = {
        (x, y)
        for x0, y0, x1, y1 in (map(int, one) for one in ranges)
        for x in range(x0, x1 + 1)
        for y in range(y0, y1 + 1)
    }
    return len(cores) or None


def _op_of(op: Recorded) -> Document:
    document = {
        **{key: op[key] for key in ("name", "function", "factory", "arguments")},
        "chips": sorted(op["chips"]),
        "attributes": op["attributes"],
        "workers": corners_in(op["workers"]),
        "cores": None if len(op["chips"]) > 1 else _core_count(op),  # Else some have no buffer.
        **{side: [_spec_of(*one) for one in op[side]] for side in ("inputs", "outputs")},
    }
    try:
        return document | {"attributes": named_attributes(op)}
    except ValueError as error:
        return document | {"problem": str(error)}


def _flat(values: Any) -> list[int]:
    return [one for part in values for one in _flat(part)] if isinstance(values, list) else [values]


def _listed(sources: Iterable[str | None]) -> str:
    names = list(dict.fromkeys(source or "an unknown line" for source in sources))
    more = f" and {len(names) - NAMED_LINES} more" * (len(names) > NAMED_LINES)
    return ", ".join(names[:NAMED_LINES]) + more


def _essence(message: str) -> str:
    """tt-metal puts its own source line before the reason, and a backtrace after it."""
    reason = message.partition("backtrace:")[0]
    return " ".join((reason.partition("info:")[2] or reason).split())[:1000]


def _recorded_events(folder: Path) -> Iterator[Event]:
    """Of every process, in the order in which they opened their devices."""
    for file in sorted(folder.glob("*.jsonl")):
        with file.open(encoding="utf-8") as lines:
            for line in lines:
                with contextlib.suppress(json.JSONDecodeError):  # The process died as it wrote.
                    yield from json.loads(line)


class GraphBuilder:
    """Reads what the hook wrote to a folder. Raises InputError if ttnn's graph was unreadable."""

    def __init__(self, folder: Path) -> None:
        self.ops: list[Document] = []
        self.calls: list[Document] = []
        self.sites: list[Document] = []
        self.steps: list[Document] = []
        self.l1_bytes: int | None = None
        self.release: str | None = None
        self.last_error: str | None = None
        self.reading_lines: list[str | None] = []
        self.lost_lines: list[str | None] = []
        self.is_counting = True
        self._has_lost_an_end = self._is_capturing = self._is_dry = False
        self._first_op = self._first_id = self._first_buffer = self._last_id = self._buffers = 0
        self._first_site = 0
        self._programs: dict[str, Recorded] = {}
        self._values: dict[tuple[str, int], list[int]] = {}
        self._traces: dict[str, int] = {}
        self._recording: int | None = None
        for kind, *values in _recorded_events(folder):
            getattr(self, f"_on_{kind}")(*values)

    @property
    def has_device_ops(self) -> bool:
        return any("op" in call for call in self.calls)

    def _add(self, entry: Document) -> None:
        if self.is_counting or "recorded_in" in entry:
            self.calls.append(entry)

    def _on_release(self, release: str | None) -> None:
        """A process begins, and numbers everything from the start."""
        self.release = release if re.match(r"0\.\d\d(\.|$)", release or "") else None
        self._has_lost_an_end |= self._is_capturing
        self._first_op, self._first_id = len(self.ops), self._last_id
        self._first_buffer, self._first_site = self._buffers, len(self.sites)
        self._traces = {f"{number} of before": number for number in self._traces.values()}

    def _on_capturing(self, is_capturing: bool) -> None:
        self._is_capturing = is_capturing

    def _on_dry(self, is_dry: bool) -> None:
        """The program only asks what ttnn would do."""
        self._is_dry = is_dry

    @property
    def ended_suddenly(self) -> bool:
        return self._has_lost_an_end or (self._is_capturing and self.is_counting)

    def _on_block(self, is_inside: bool) -> None:
        self.is_counting = is_inside
        if is_inside:
            self.calls = [call for call in self.calls if "recorded_in" in call]
            self.reading_lines, self.lost_lines = [], []

    def _on_unreadable(self, error: str) -> None:
        raise InputError(
            f"the graph of ttnn {self.release or 'of an unknown release'} could not be read "
            f"({error}); libnpe follows that of {FOLLOWED_RELEASE}"
        )

    def _on_op(self, op: Recorded) -> None:
        # Only the call that compiles a program shows its kernels.
        chosen = [op["arguments"].get(key) for key in ("program_config", "core_grid")]
        key = json.dumps([op["name"], op["attributes"], op["inputs"], chosen])
        first = self._programs.setdefault(key, op)
        known = {name: op[name] or first[name] for name in ("matmul", "buffer_cores")}
        self.ops.append(_op_of(op | known))

    def _on_call(self, op: int, number: int, source: str | None, *rest: Any) -> None:
        *buffers, l1_bytes, integer_inputs = rest
        inputs, outputs, freed = ([self._first_buffer + one for one in own] for own in buffers)
        self._buffers = max([self._buffers, *(1 + one for one in (*inputs, *outputs))])
        self._last_id = self._first_id + number
        call: Document = {"op": self._first_op + op, "id": self._last_id, "source": source}
        call |= {"inputs": inputs, "outputs": outputs, "l1_bytes": l1_bytes}
        values = {str(i): self._values.get((memory, at)) for i, memory, at in integer_inputs}
        optional = {"freed": freed, "values": {i: own for i, own in values.items() if own}}
        call |= {key: value for key, value in optional.items() if value}
        if not self._is_dry:
            self._add(call if self._recording is None else call | {"recorded_in": self._recording})

    def _on_l1_bytes(self, l1_bytes: int) -> None:
        self.l1_bytes = min(l1_bytes, self.l1_bytes or l1_bytes)

    def _on_site(self, site: Recorded) -> None:
        inputs = [{"key": key} | _spec_of(*printed) for key, *printed in site["inputs"]]
        outputs = [_spec_of(*printed) for printed in site["outputs"]]
        self.sites.append(site_document(site, inputs, outputs))

    def _on_step(self, site: int, first_id: int, end_id: int, step: Document) -> None:
        for key in ("inputs", "outputs", "freed", "frees"):
            step[key] = [self._first_buffer + one for one in step[key]]
        step["l1_bytes"] = [[self._first_buffer + one, size] for one, size in step["l1_bytes"]]
        self._buffers = max([self._buffers, *(1 + one for one in step["inputs"] + step["outputs"])])
        step["ids"] = [self._first_id + first_id, self._first_id + end_id] * (first_id < end_id)
        own = {key: value for key, value in step.items() if value}
        self.steps.append({"site": self._first_site + site} | own)

    def _counted_steps(self) -> tuple[list[Document], list[Document]]:
        """With their sites. A call outside a `with` block only leaves its tensors behind."""
        ids = {call["id"] for call in self.calls if "id" in call}
        sites, steps = list(self.sites), []
        bare_sites: dict[int, int] = {}
        for step in self.steps:
            if "ids" in step and ids.isdisjoint(range(*step["ids"])):
                site = bare_sites.setdefault(step["site"], len(sites))
                sites[site:] = sites[site:] or [sites[step["site"]] | {"key": "", "inputs": []}]
                step = {k: one for k, one in step.items() if k not in ("ids", "inputs")} | {
                    "site": site
                }
            steps.append(step)
        return sites, steps

    def _on_values(self, memory: str, address: int, values: Any) -> None:
        self._values[memory, address] = _flat(values)

    def _on_record(self, trace: str) -> None:
        number = re.search(r"\d+", trace)
        own = int(number[0]) if number else 0
        taken = set(self._traces.values())
        self._recording = self._traces[trace] = max(taken) + 1 if own in taken else own

    def _on_recorded(self, _: str) -> None:
        self._recording = None

    def _on_replay(self, trace: str) -> None:
        if trace in self._traces:
            self._add({"replay": self._traces[trace]})

    def _on_signpost(self, name: str) -> None:
        self._add({"signpost": name})

    def _on_read(self, source: str | None) -> None:
        self.reading_lines += [source] * self.is_counting

    def _on_lost(self, source: str | None) -> None:
        self.lost_lines += [source] * self.is_counting

    def _on_error(self, source: str | None, function: str, message: str) -> None:
        self.last_error = f"{source or 'an unknown line'}: {function} failed: {_essence(message)}"

    def _loading_lines(self) -> list[str | None]:
        if any(call.keys() & {"signpost", "recorded_in"} for call in self.calls):
            return []
        sites = (self.sites[step["site"]] for step in self.steps if "ids" in step)
        return [site.get("source") for site in sites if site["function"] in _LOADING_FUNCTIONS]

    def document(self, device: str | None, problems: Iterable[str] = ()) -> Document:
        """`device` is the mocked system, or None for a run on a chip."""
        notes, found = [], list(problems)
        if self.reading_lines and device:
            notes.append(
                f"the values of a tensor are read at {_listed(self.reading_lines)}. On the mock "
                "they are zeros, so a branch on them may differ on a chip"
            )
        if loading_lines := self._loading_lines():
            notes.append(
                f"the ops of {_listed(loading_lines)} only convert tensors as they are loaded, but "
                "count as part of the run. A signpost after the loading leaves them out"
            )
        if self.ended_suddenly:
            found.append("a process ended before it could save its last ops")
        if self.lost_lines:
            found.append(
                f"the ops of {_listed(self.lost_lines)} were not captured. Only the thread that "
                "opened the device is followed"
            )
        sites, steps = self._counted_steps()
        return {
            **{"format": "npe-graph", "version": GRAPH_VERSION, "device": device},
            **{"ttnn_release": self.release, "notes": notes, "problems": found},
            **{"l1_bytes": self.l1_bytes, "ops": self.ops, "calls": self.calls},
            **{"sites": with_other_sites(sites), "steps": steps},
        }


def graph_text(document: Document) -> str:
    """With a line for each entry of its lists."""

    def member(key: str, value: Any) -> str:
        if key not in ("ops", "calls", "sites", "steps"):
            return f'"{key}": {json.dumps(value)}'
        lines = (json.dumps(one, separators=(",", ":")) for one in value)
        return f'"{key}": [\n' + ",\n".join(lines) + "\n]"

    return "{" + ",\n".join(member(*entry) for entry in document.items()) + "}\n"
