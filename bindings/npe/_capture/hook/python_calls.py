"""What ttnn's graph leaves out of a call: its line, its opaque arguments, and its kernels."""

import contextlib
import functools
import os
import re
import sys
from pathlib import Path
from typing import Any

# The graph prints these as <variant> and the like.
_OPAQUE_KEYWORDS = (
    *("program_config", "config", "conv_config", "core_grid", "activation", "fused_activation"),
    *("fast_and_approximate_mode", "variant", "ops_chain", "sub_core_grids"),
    *("inplace", "num_out_blocks"),
)
_COMPILE_ARGUMENT = re.compile(r"(\w+)\{(\d+)u?\}")


@functools.cache
def users_file(name: str) -> str | None:
    """As the user would type it. None for ttnn's own files, and for these."""
    ttnn_folder = os.path.dirname(sys.modules["ttnn"].__file__ or "")
    if name.startswith((ttnn_folder + os.sep, os.path.dirname(__file__) + os.sep)):
        return None
    is_near = os.path.isabs(name) and Path(name).is_relative_to(os.getcwd())
    return os.path.relpath(name) if is_near else name


def users_frame() -> tuple[Any, Any]:
    """The innermost frame of the user's code, or None, and the frame that it has called."""
    called: Any = sys._getframe(0)
    while called.f_back and not users_file(called.f_back.f_code.co_filename):
        called = called.f_back
    return called.f_back, called


def callers_line() -> str:
    """The line that called the user's function which is calling ttnn. Empty at a file's top."""
    frame, _ = users_frame()
    if frame is None or frame.f_back is None or frame.f_code.co_name == "<module>":
        return ""
    return f"{users_file(frame.f_back.f_code.co_filename) or 'ttnn'}:{frame.f_back.f_lineno}"


def source_line() -> str | None:
    frame, _ = users_frame()
    return frame and f"{users_file(frame.f_code.co_filename)}:{frame.f_lineno}"


def opaque_arguments(arguments: tuple[Any, ...], keywords: dict[str, Any]) -> dict[str, str]:
    """As text. Those without a keyword go by their position."""
    named = {name: keywords[name] for name in _OPAQUE_KEYWORDS if keywords.get(name) is not None}
    for position, value in enumerate(arguments):
        is_chain = isinstance(value, list) and all(hasattr(one, "op_type") for one in value)
        if is_chain or isinstance(value, bool):
            named[str(position)] = value
    return {name: str(value) for name, value in named.items()}


class CompiledKernels:
    """Follows tt-metal's list of the kernels that it compiles."""

    def __init__(self) -> None:
        logs = os.environ.get("TT_METAL_LOGS_PATH") or os.getcwd()
        self._file = os.path.join(logs, "generated", "watcher", "kernel_elf_paths.txt")
        self._read_bytes = 0

    def new_matmul_arguments(self) -> dict[str, int]:
        """Those of the matmul that was compiled since the last call. Empty unless there is one."""
        with contextlib.suppress(OSError):
            size = os.stat(self._file).st_size
            if size == self._read_bytes:
                return {}
            with open(self._file, "rb") as stream:
                stream.seek(self._read_bytes if size > self._read_bytes else 0)
                lines, self._read_bytes = os.fsdecode(stream.read()).splitlines(), stream.tell()
            found = (re.match(r"\d+: ([^:]*/\w*bmm\w*/\d+)/+(\w+)/", line) for line in lines)
            # The compute kernel comes last, since some names mean other things in the rest.
            kernels = sorted((one[2].startswith("trisc"), one[1]) for one in found if one)
            if sum(computes for computes, _ in kernels) == 1:
                headers = (Path(folder, "kernel_args_generated.h") for _, folder in kernels)
                text = "".join(header.read_text() for header in headers if header.exists())
                return {name: int(value) for name, value in _COMPILE_ARGUMENT.findall(text)}
        return {}
