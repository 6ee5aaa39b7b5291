"""The C++ library. Only what `npe` exports is public."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from ._results.result_parts import CarriedRead, Findings, OpError, OpWarning, UnmodelledOp
from ._results.results import Analysis, OpResult
from ._results.run_total import RunShare, RunTotal
from ._support.types import Dialect, Model, PathLike, Progress, Replay
from ._values.change import Change
from ._values.flow import Call, RunTensor

_Watch = Progress | None
_Control = _Watch | tuple[int | None, _Watch]  # Perhaps with the number of jobs.
_Options = Mapping[str, object]  # The fields of the struct in npe/pipeline.hpp.
_Specs = Sequence[Mapping[str, Any]]

SCHEMA_VERSION: int

class Device:
    name: str
    arch: str
    chips: int
    columns: list[int]
    rows: list[int]
    banks: int
    config: str
    kernel_costs: str
    def __init__(self, name_or_file: PathLike) -> None: ...
    def __fspath__(self) -> str: ...
    def constant(self, name: str) -> float: ...

class Target:
    device: Device
    ttnn_release: str
    def __init__(
        self,
        device: PathLike = "N150",
        kernel_costs: PathLike | None = None,
        ttnn_release: str | None = None,
    ) -> None: ...

class TensorSpec:
    shape: list[int]
    dtype: str
    layout: str
    memory: dict[str, Any]
    def __init__(
        self, shape: Any, dtype: Any = "bfloat16", layout: Any = "tile", memory: Any = "dram"
    ) -> None: ...
    def to_dict(self) -> dict[str, Any]: ...

class Op:
    function: str
    target: Target
    inputs: list[tuple[str, TensorSpec]]
    outputs: list[TensorSpec]
    device_ops: list[Op]
    def __init__(self, document: object, target: Target) -> None: ...
    def changed(self, change: Change, /) -> Op: ...
    to_dict: Callable[[], dict[str, Any]]
    lower: Callable[[], FrozenProgram]
    estimate: Callable[[Sequence[Change], Model, _Control], Any]
    rough_estimate: Callable[[Model, _Control], Any]

class Trace:
    name: str
    event_count: int
    warnings: list[OpWarning]

class FrozenProgram:
    name: str
    device: str
    baseline: FrozenProgram | None
    op: dict[str, Any] | None
    def extrapolated_cycles(self, model: Model = "fast") -> int: ...
    def carried_reads(self) -> list[CarriedRead]: ...
    def save_trace(
        self, folder: PathLike, op_id: int = 1, *, dialect: Dialect = "complete"
    ) -> None: ...

class Run:
    program: FrozenProgram
    predicted_cycles: int
    def statistics(
        self,
        *,
        keep_transfers: bool = True,
        most_links: int | None = None,
        compact: bool = False,
        jobs: int | None = None,
        on_progress: _Watch = None,
    ) -> OpResult: ...
    def findings(
        self, *, advise: bool = True, jobs: int | None = None, on_progress: _Watch = None
    ) -> Findings: ...
    def write_timeline(self, file: PathLike, *, compress: bool = False) -> None: ...
    def page_data(
        self, *, pipeline: tuple[list[int], int, int, int] | None = None, on_progress: _Watch = None
    ) -> str: ...

def read_trace(
    path: PathLike,
    *,
    device: PathLike | None = None,
    saturated_bytes: int | None = None,
    on_progress: _Watch = None,
) -> Trace: ...
def reconstruct(
    trace: Trace, *, replay: Replay = "closed", model: Model = "fast", on_progress: _Watch = None
) -> FrozenProgram: ...

class OpFile:
    path: Path
    name: str
    chip: int
    run_host_id: int | None

class OpFiles:
    name: str
    id: int | None
    metal_trace_id: int | None
    files: list[OpFile]
    error: Callable[[str], OpError]

class OpSet:
    is_report: bool
    def __init__(
        self,
        path: PathLike,
        device: PathLike | None,
        saturated_bytes: int | None,
        kernel_costs: PathLike | None,
        ops_csv: PathLike | None,
        ttnn_release: str | None,
        position: int | None,
        selection: _Options,
        /,
    ) -> None: ...
    calls: Callable[[], list[Call]]
    tensors: Callable[[], list[RunTensor]]
    ops: Callable[[], list[Any]]
    files: Callable[[], list[OpFiles]]
    unmodelled: Callable[[], list[UnmodelledOp]]
    selected: Callable[[_Options], OpSet]
    as_measured: Callable[[], OpSet]
    taken: Callable[[], list[int]]
    total: Callable[[Sequence[_Options]], tuple[RunTotal, list[RunShare]]]
    lanes: Callable[[Sequence[_Options]], list[Any]]
    held_tensors: Callable[[Device], list[Any]]
    script_facts: Callable[[], tuple[list[tuple[str, str]], int | None]]
    part: Callable[[Sequence[int], bool], OpSet]
    bundles: Callable[[_Control], list[list[int]]]
    program: Callable[[int, Replay, _Options, _Control], FrozenProgram]
    model_for: Callable[[int, Sequence[Change]], FrozenProgram | None]
    analyze: Callable[
        [_Options, Callable[[int, OpResult, Run | None, Progress], None], _Control], list[OpError]
    ]

class Loader:
    def __init__(
        self,
        folder: PathLike,
        device: PathLike | None,
        saturated_bytes: int | None,
        topology: PathLike | None,
        /,
    ) -> None: ...
    load: Callable[[OpFiles, Replay, _Options, _Control], FrozenProgram]

class TimelineFolder:
    def __init__(self, folder: PathLike, ops: Sequence[OpFiles], options: _Options, /) -> None: ...
    write: Callable[[int, Run, _Watch], str]
    write_manifest: Callable[[], None]

class Network:
    def __init__(self, device: Device, model: Model, /) -> None: ...
    now: int
    in_flight: int
    inject: Callable[..., None]
    advance: Callable[[int | None, Callable[[tuple[int, int, int, int]], None]], bool]

class Testbed:
    def __init__(self, device: Device, costs: PathLike | None, /) -> None: ...
    count_flits: Callable[[_Specs], list[int]]
    time: Callable[[_Specs, Model, _Control], list[float]]
    run: Callable[[_Specs, Model, _Control], list[tuple[Any, ...]]]

register_dataclass: Callable[[type], None]
read_results: Callable[[object], Analysis]
read_op: Callable[[object, bool], OpResult]
unpack_lists: Callable[[bytes, set[str]], dict[str, list[Any]]]
json_line: Callable[[object, bytes], str]
empty_document: Callable[[Analysis], str]
builtin_devices: Callable[[], list[str]]
read_program: Callable[[object, Device, str, bool], FrozenProgram]
check_change: Callable[[Change], None]
check_options: Callable[[Model, Replay], None]
apply: Callable[[FrozenProgram, Change], FrozenProgram]
simulate: Callable[[FrozenProgram, _Options, _Control], Run]
search: Callable[[Run, _Options, _Control], tuple[list[Change], int]]
write_chrome_events: Callable[[Run, PathLike, int, _Control], tuple[float, int]]
find_ops: Callable[[PathLike, bool], tuple[Path, list[OpFiles]]]
release_memory: Callable[[int], None]
for_each_op: Callable[[Sequence[OpFiles], Callable[[int, int, Progress], None], _Control], None]
calibrate: Callable[..., tuple[dict[str, float], dict[str, float]]]
chip_loads: Callable[[Run, int, _Watch], list[dict[str, Any]]]
with_tt_npe_options: Callable[[FrozenProgram, float, bool], FrozenProgram]
fabric_paths: Callable[[PathLike, PathLike | None], dict[int, list[dict[str, Any]]]]
load_workload: Callable[[Loader, object], FrozenProgram]
write_timeline: Callable[[Run, PathLike, _Options, _Control], None]

_OpRows = Sequence[tuple[object, bool]]  # A document, and whether its time ends with the math.

signatures: Callable[[], dict[str, tuple[list[str], int, list[str]]]]
select: Callable[[Sequence[tuple[str, int | None]], _Options, bool], list[int]]
find_report: Callable[[PathLike], Path | None]
measured_ops: Callable[[PathLike], list[tuple[int, Op, float, int]]]
element_functions: Callable[[int], list[str]]
family_of: Callable[[str], str]
plan_run: Callable[[OpSet, _Options, Callable[[list[Op], bool], list[Any]] | None, _Control], Any]
findings_of: Callable[[FrozenProgram, Model, _Control], Findings]
plan_op: Callable[[FrozenProgram, _Options, _Control], Any]
tune: Callable[[FrozenProgram, _Options, _Control], list[tuple[Change, Run]]]
tensor_pages: Callable[[TensorSpec, Device, int, int], tuple[int, int, list[int | tuple[int, int]]]]
time_ops: Callable[[_OpRows, PathLike | None, PathLike | None, Model, _Control], list[float]]
cost_slopes: Callable[
    [_OpRows, PathLike | None, PathLike | None, list[str], _Control], list[dict[str, float]]
]
