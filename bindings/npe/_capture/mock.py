"""The files and variables with which ttnn runs on a mock device, and touches nothing else."""

import json
import os
import struct
from pathlib import Path

from .clusters import cluster_descriptor, mocked_system

HOOK_FOLDER = Path(__file__).absolute().with_name("hook")

# These would lead to a real chip, a compile server or a cache, or need kernels that run.
_UNSET = (
    *("TT_METAL_SIMULATOR", "TT_METAL_EMULE", "TT_METAL_JIT_SERVER", "TT_METAL_CCACHE"),
    *("TT_METAL_DEVICE_PROFILER", "TT_METAL_PROFILER", "TT_METAL_WATCHER", "TT_METAL_DPRINT"),
    *("TT_VISIBLE_DEVICES", "TT_METAL_VISIBLE_DEVICES", "TT_MESH_GRAPH_DESC_PATH"),
    *("TTNN_OP_PROFILER", "NPE_CAPTURE_", "NPE_RECORD_", "NPE_PLAN_"),
)

# The mock compiles kernels but runs none, so each may be the same empty program.
_COMPILER = """#!/bin/sh
empty=${0%/*}/empty.elf
while [ $# -gt 0 ]; do
  case $1 in
    --version) echo "no compiler 0"; exit ;;
    -o) output=$2 ;;
    -MF) dependencies=$2 ;;
  esac
  shift
done
[ -z "$dependencies" ] || echo "$output: $empty" >"$dependencies"
exec cp "$empty" "$output"
"""


def _empty_program() -> bytes:
    """A 32-bit RISC-V ELF file that only returns. tt-metal's loader insists on relocations."""
    address, header_bytes, segment_bytes, section_bytes = 0x10000, 52, 32, 40
    names = [b".text", b".rela.text", b".symtab", b".strtab"]
    name_table = b"".join(b"\0" + name for name in names).ljust(36, b"\0")
    code = struct.pack("<4I", 0x8067, *[0x13] * 3)  # ret, and three times nop.
    # Each section's content, type, flags, address, link, info, alignment and bytes of an entry.
    sections = [
        (code, 1, 6, address, 0, 0, 4, 0),
        (struct.pack("<3I", address, 0, 0), 4, 0x40, 0, 3, 1, 4, 12),
        (bytes(16), 2, 0, 0, 4, 1, 4, 16),
        (name_table, 3, 0, 0, 0, 0, 1, 0),
    ]
    start, body, table = 96, b"", bytes(section_bytes)
    for name, (content, kind, flags, place, *rest) in zip(names, sections, strict=True):
        offsets = (name_table.index(b"\0" + name) + 1, start + len(body))
        table += struct.pack(
            "<10I", offsets[0], kind, flags, place, offsets[1], len(content), *rest
        )
        body += content
    executable, risc_v = 2, 243
    header = b"\x7fELF\1\1\1".ljust(16, b"\0") + struct.pack(
        "<2H5I6H",
        *(executable, risc_v, 1, address, header_bytes, start + len(body), 0),
        *(header_bytes, segment_bytes, 1, section_bytes, len(sections) + 1, len(sections)),
    )
    segment = struct.pack("<8I", 1, start, address, address, len(code), len(code), 5, 4)
    return (header + segment).ljust(start, b"\0") + body + table


def with_hook(environment: dict[str, str]) -> dict[str, str]:
    """Python then runs `hook/sitecustomize.py` as it starts."""
    folders = filter(None, [str(HOOK_FOLDER), environment.get("PYTHONPATH")])
    return environment | {"PYTHONPATH": os.pathsep.join(folders)}


def mock_environment(folder: Path, system: str, *, records: bool = False) -> dict[str, str]:
    """This process's variables, changed so that ttnn mocks `system` and writes only to `folder`.

    With `records`, the hook writes what is launched to the folder of that name within it.
    """
    descriptor = folder / "cluster.yaml"
    descriptor.write_text(json.dumps(cluster_descriptor(system)))
    sfpi = folder / "root" / "runtime" / "sfpi"
    (sfpi / "include").mkdir(parents=True)
    (tools := sfpi / "compiler" / "bin").mkdir(parents=True)
    (tools / "empty.elf").write_bytes(_empty_program())
    (tools / "riscv-tt-elf-g++").write_text(_COMPILER)
    (tools / "riscv-tt-elf-g++").chmod(0o700)
    quiet = {"TT_LOGGER_LEVEL": "error", "LOGURU_LEVEL": "INFO", "TT_METAL_DISABLE_BACKTRACE": "1"}
    kept = {name: value for name, value in os.environ.items() if not name.startswith(_UNSET)}
    mocking = {
        "TT_METAL_MOCK_CLUSTER_DESC_PATH": str(descriptor),
        "TT_METAL_RUNTIME_ROOT": str(folder / "root"),
        "TT_METAL_CACHE": str(folder / "cache"),
        "TT_METAL_LOGS_PATH": str(folder / "logs"),
        "TT_METAL_INSPECTOR": "0",
        "TT_METAL_INSPECTOR_RPC": "0",
        "NPE_HOOK_PROBLEMS": str(folder / "problems.txt"),
        "NPE_MOCK_SYSTEM": mocked_system(system),
        "NPE_MOCK_USERS_ROOT": os.environ.get("TT_METAL_RUNTIME_ROOT", ""),
    }
    if records:
        (folder / "records").mkdir()
        mocking["NPE_RECORD_FOLDER"] = str(folder / "records")
    return with_hook(quiet | kept | mocking)
