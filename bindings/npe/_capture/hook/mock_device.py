"""What ttnn needs from within its process to run on a mock device."""

import contextlib
import itertools
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any


@dataclass(frozen=True, repr=False)
class MeshTraceId:
    number: int

    def __int__(self) -> int:
        return self.number

    def __repr__(self) -> str:
        return f"MeshTraceId({self.number})"


def _link_sources(extension: Any) -> None:
    """The mock's root is ttnn's own, but for the compiler."""
    package = Path(extension.__file__).resolve().parent
    given = os.environ["NPE_MOCK_USERS_ROOT"]
    roots = [Path(given).absolute()] if given else [package, package.parents[1]]
    own = next((root for root in roots if (root / "tt_metal").is_dir()), package)
    mock = Path(os.environ["TT_METAL_RUNTIME_ROOT"])
    for name in ("tt_metal", "ttnn", "runtime/hw"):
        with contextlib.suppress(FileExistsError):  # Another process of the command came first.
            (mock / name).symlink_to(own / name)


def _start_mpi(extension: Any) -> None:
    """Open MPI leaves folders in TMPDIR, so it starts while that is ours."""
    users = os.environ.get("TMPDIR")
    os.environ["TMPDIR"] = os.environ["TT_METAL_RUNTIME_ROOT"]
    try:
        extension.multi_device.init_distributed_context()
    finally:
        del os.environ["TMPDIR"]
        os.environ.update({"TMPDIR": users} if users is not None else {})


def _replace_metal_traces(trace: Any) -> None:
    """An op within a recording crashes the mock, so a recording is only marked."""
    numbers = itertools.count()

    def begin_trace_capture(*_: object, **__: object) -> MeshTraceId:
        return MeshTraceId(next(numbers))

    def nothing(*_: object, **__: object) -> None:
        return None

    trace.begin_trace_capture = begin_trace_capture
    trace.end_trace_capture = trace.execute_trace = trace.release_trace = nothing


def attach(extension: Any) -> None:
    _link_sources(extension)
    _start_mpi(extension)
    _replace_metal_traces(extension.operations.trace)
