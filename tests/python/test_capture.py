"""`npe capture`, on a stand-in for ttnn that keeps the real one's rules about names and meshes."""

import json
import os
import pty
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from helpers import reader
from npe_cli.capture_environment import CONFLICTS, DEFAULTS, profiling_environment

NPE = Path(sys.executable).parent / "npe"
BARE_PYTHON = Path(sys.executable).resolve()  # Outside the virtual environment.

EXTENSION = """
import json, os, pathlib
from types import SimpleNamespace

LOGS = pathlib.Path(os.environ["TT_METAL_DEVICE_PROFILER_NOC_EVENTS_RPT_PATH"])
ids = []

class MeshDevice:
    def __init__(self):
        self.buffer, self.children, self.recording, self.is_open = [], [], False, True
        self.number = len(ids) + 1
        ids.append(self.number)
    def id(self): return self.number
    def get_submeshes(self): return self.children
    def create_submesh(self):
        self.children.append(MeshDevice())
        return self.children[-1]
    def quiesce_devices(self): print("quiesce")
    def __del__(self): print("gone", self.number)

class Tensor:
    def __init__(self, mesh): self.mesh = mesh
    def device(self): return self.mesh
    def is_allocated(self): return True

launched = 0
def get_device_operation_id(): return launched

def add(tensor):
    global launched
    launched += 1
    if not tensor.mesh.recording:
        tensor.mesh.buffer.append(launched)
    return tensor

def write(mesh, name):
    for op in mesh.buffer:
        records = [each | {"op_name": name, "run_host_id": op << 10} for each in RECORDS]
        stem = "_".join(filter(None, ["noc_trace_dev0", name, f"ID{op << 10}"]))
        (LOGS / f"{stem}.json").write_text(json.dumps(records))
    (LOGS / "topology.json").write_text('{"cluster_type": "N150"}')
    mesh.buffer = []

def read(mesh):
    assert mesh.is_open and not mesh.recording
    print("read", mesh.number, mesh.buffer)
    write(mesh, "Add")

def close(device):
    write(device, "")
    device.is_open = False

def open_one(**_):
    print("open")
    return MeshDevice()

device = SimpleNamespace(
    open_device=open_one, CreateDevice=open_one, CreateDevices=lambda: {0: open_one()},
    close_device=close, CloseDevice=close, ReadDeviceProfiler=read,
    CloseDevices=lambda devices: [close(each) for each in devices.values()],
)
multi_device = SimpleNamespace(
    MeshDevice=MeshDevice, open_mesh_device=open_one, close_mesh_device=close
)
tensor = SimpleNamespace(Tensor=Tensor)
fabric = SimpleNamespace(set_fabric_config=lambda config: None)
operations = SimpleNamespace(trace=SimpleNamespace(
    begin_trace_capture=lambda mesh: setattr(mesh, "recording", True),
    end_trace_capture=lambda mesh: setattr(mesh, "recording", False),
    execute_trace=lambda mesh, op: mesh.buffer.append(op),
))
"""
DECORATORS = """
from . import _ttnn
class Operation:
    def __call__(self, mesh): return _ttnn.add(_ttnn.Tensor(mesh))
class FastOperation:
    def __call__(self, tensor): return _ttnn.add(tensor)
"""
PACKAGE = """
from . import _ttnn, decorators
for part in _ttnn.device, _ttnn.multi_device, _ttnn.tensor, _ttnn.fabric, _ttnn.operations.trace:
    globals().update(vars(part))
add, slow_add = decorators.FastOperation(), decorators.Operation()
"""
MODEL = """
import ttnn
def test_model():
    device = ttnn.open_device()
    ttnn.add(ttnn.Tensor(device))
    ttnn.close_device(device)
if __name__ == "__main__":
    test_model()
"""
NO_PROFILER = "TT_METAL_DEVICE_PROFILER requires a Tracy-enabled build of tt-metal."


@pytest.fixture(autouse=True)
def _stand_in(tmp_path, monkeypatch):
    package = tmp_path / "site" / "ttnn"
    package.mkdir(parents=True)
    (package / "__init__.py").write_text(PACKAGE)
    (package / "decorators.py").write_text(DECORATORS)
    (package / "_ttnn.py").write_text(f"RECORDS = {reader()}\n{EXTENSION}")
    (tmp_path / "model.py").write_text(MODEL)
    for name in [name for name in os.environ if name.startswith(("TT_METAL_", "TTNN_"))]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("PYTHONPATH", str(package.parent))


@pytest.fixture
def capture(cli):
    def run(*command, flags=(), **options):
        return cli("capture", "--out", "run", "--json", "-", *flags, "--", *command, **options)

    return run


@pytest.fixture
def script(capture):
    return lambda code, **options: capture(BARE_PYTHON, "-c", f"import ttnn\n{code}", **options)


def names(done):
    return [op["name"] for op in json.loads(done.stdout)["ops"]]


def said(done, *starts):
    return [line for line in done.stderr.splitlines() if line.startswith(starts)]


@pytest.mark.parametrize(
    "words",
    [
        (BARE_PYTHON, "model.py"),
        (BARE_PYTHON, "-m", "model"),
        (sys.executable, "-m", "pytest", "model.py"),
        ("sh", "-c", f"PYTHONPATH=/nowhere:$PYTHONPATH '{BARE_PYTHON}' model.py; true"),
    ],
    ids=["script", "module", "pytest", "shell"],
)
def test_ops_get_names_however_python_is_started(capture, words):
    assert names(capture(*words)) == ["Add"]


def test_a_lost_hook_and_a_missing_report_are_explained(capture):
    done = capture("sh", "-c", f"PYTHONPATH=site '{BARE_PYTHON}' model.py")
    assert names(done) != ["Add"]
    assert "the ops have no names" in done.stderr
    assert "wrote no cpp_device_perf_report.csv" in done.stderr


@pytest.mark.parametrize(
    ("opening", "closing"),
    [
        ("mesh = ttnn.open_device()", "ttnn.close_device(device=mesh)"),
        ("mesh = ttnn.CreateDevice()", "ttnn.CloseDevice(mesh)"),
        ("mesh = ttnn.CreateDevices()[0]", "ttnn.CloseDevices({0: mesh})"),
        ("mesh = ttnn.open_mesh_device()", "ttnn.close_mesh_device(mesh)"),
    ],
)
def test_each_way_of_closing_reads_first_and_only_once(script, opening, closing):
    # The hook does not see this op, so only the closing can name it.
    done = script(f"{opening}\nttnn._ttnn.add(ttnn.Tensor(mesh))\n{closing}\n{closing}")
    assert names(done) == ["Add"]
    assert said(done, "read") == ["read 1 [1]"]
    assert "failed" not in done.stderr


def test_devices_that_are_dropped_or_left_open_are_read(script):
    done = script("for _ in 1, 2: ttnn.slow_add(ttnn.open_device())\nraise SystemExit(3)", status=1)
    assert names(done) == ["Add", "Add"]
    events = ["open", "read 1 [1]", "gone 1", "open", "read 2 [2]", "gone 2"]
    assert said(done, "open", "read", "gone") == events
    assert "status 3, so ops may be missing" in done.stderr


@pytest.mark.parametrize(
    ("every", "buffers"), [(2, ["[1, 2]", "[3, 4]", "[5]"]), (0, ["[1, 2, 3, 4, 5]"])]
)
def test_long_models_are_read_as_they_run(script, every, buffers):
    code = "x = ttnn.Tensor(ttnn.open_device())\nfor _ in range(5): ttnn.add(x)"
    done = script(code, flags=("--read-every", every))
    assert said(done, "read") == [f"read 1 {buffer}" for buffer in buffers]


def test_metal_traces_are_recorded_undisturbed_and_each_replay_is_read(script):
    done = script(
        "mesh = ttnn.open_device(); x = ttnn.Tensor(mesh); ttnn.add(x)\n"
        "ttnn.begin_trace_capture(mesh); ttnn.add(x); ttnn.add(x); ttnn.end_trace_capture(mesh)\n"
        "ttnn.execute_trace(mesh, 2); ttnn.execute_trace(mesh, 3); ttnn.add(x)",
        flags=("--read-every", 2),
    )
    assert said(done, "read") == [f"read 1 [{op}]" for op in (1, 2, 3, 4)]
    assert "failed" not in done.stderr


def test_only_meshes_in_use_are_read(script):
    done = script(
        "parent = ttnn.open_mesh_device(); child = parent.create_submesh()\n"
        "ttnn.slow_add(parent); parent.quiesce_devices(); ttnn.slow_add(child)"
    )
    assert said(done, "read", "quiesce") == ["read 1 [1]", "quiesce", "read 2 [2]"]


def test_a_fork_leaves_its_parents_device_alone(script):
    done = script(
        "import os, sys; ttnn.slow_add(ttnn.open_device())\nos.wait() if os.fork() else sys.exit()"
    )
    assert said(done, "read") == ["read 1 [1]"]


def test_a_failed_read_is_reported_and_the_device_still_closes(script):
    done = script(
        "mesh = ttnn.open_device(); ttnn.slow_add(mesh)\n"
        "ttnn._ttnn.device.ReadDeviceProfiler = lambda _: 1 / 0\n"
        "ttnn.close_device(mesh); assert not mesh.is_open"
    )
    assert "warning: reading the profiler failed: division by zero" in done.stderr


def test_several_processes_are_warned_of(capture):
    done = capture("sh", "-c", f"for i in 1 2; do '{BARE_PYTHON}' model.py; done")
    assert "warning: several processes opened a device" in done.stderr


def test_the_users_sitecustomize_still_runs(capture, tmp_path):
    (tmp_path / "site" / "sitecustomize.py").write_text("MINE = True")
    code = "import sys, model; assert sys.modules['sitecustomize'].MINE; model.test_model()"
    assert names(capture(BARE_PYTHON, "-c", code)) == ["Add"]


def test_the_users_variables_win_unless_they_prevent_traces(capture, monkeypatch):
    monkeypatch.setenv("TT_METAL_PROFILER_SYNC", "0")
    monkeypatch.setenv("TT_METAL_DPRINT_CORES", "0,0")
    monkeypatch.setenv("TT_METAL_PROFILER_DIR", "elsewhere")
    monkeypatch.setenv("TT_METAL_DEVICE_PROFILER_DISPATCH", "1")
    done = capture("sh", "-c", "env | grep ^TT", status=2)
    given = dict(line.split("=") for line in said(done, "TT"))
    assert given["TT_METAL_PROFILER_SYNC"] == given["TT_METAL_PROFILER_MID_RUN_DUMP"] == "0"
    assert given["TT_METAL_PROFILER_SUM"] == given["TT_METAL_PROFILER_CPP_POST_PROCESS"] == "1"
    assert given["TT_METAL_DEVICE_PROFILER_NOC_EVENTS"] == given["TTNN_OP_PROFILER"] == "1"
    assert given["TT_METAL_PROFILER_DIR"].endswith("/run")
    assert "TT_METAL_DPRINT_CORES" not in given
    assert [line.split()[1] for line in said(done, "note:")] == [
        "TT_METAL_DPRINT_CORES",
        "TT_METAL_PROFILER_DIR",
        "TT_METAL_DEVICE_PROFILER_DISPATCH",
    ]


@pytest.mark.parametrize(
    ("message", "advice"),
    [
        (NO_PROFILER, "ENABLE_TRACY=ON"),
        ("Fabric event profiling does not support 2D fabric packets.", "Pass FABRIC_1D"),
        ("Profiler DRAM buffers were full, markers were dropped!", "lower --read-every"),
    ],
)
def test_messages_are_passed_on_and_explained_even_in_pieces(capture, message, advice):
    in_pieces = f"printf '{message[:20]}'; sleep 0.2; echo '{message[20:]}'; exit 1"
    done = capture("sh", "-c", in_pieces, status=2)
    assert message in done.stderr.splitlines()
    assert advice in said(done, "error:")[0]


def test_a_2d_fabric_is_explained_when_the_abort_loses_the_output(script):
    done = script("import os; ttnn.set_fabric_config('FABRIC_2D'); os._exit(134)", status=2)
    assert "Pass FABRIC_1D" in done.stderr


def test_bad_commands_and_folders(cli, capture, script):
    assert "status 1 and wrote no traces" in cli("capture", "--", "false", status=2).stderr
    assert "cannot run ./absent" in capture("./absent", status=2).stderr
    done = script("import model; model.test_model(); model.test_model()", flags=("--execution", 2))
    assert [op["id"] for op in json.loads(done.stdout)["ops"]] == [2]
    assert "another run's traces" in capture("true", status=2).stderr


def test_a_daemon_that_holds_the_output_open_is_not_waited_for(capture):
    done = capture("sh", "-c", "sleep 100 & echo daemon $!", status=2, timeout=50)
    os.kill(int(said(done, "daemon")[0].split()[1]), signal.SIGKILL)


def test_a_terminal_stays_a_terminal(tmp_path):
    ours, theirs = pty.openpty()
    words = [NPE, "capture", "--", "sh", "-c", "test -t 1 && test -t 2 && echo both"]
    subprocess.run(words, stdout=theirs, stderr=theirs, cwd=tmp_path, timeout=60)
    assert os.read(ours, 1000).startswith(b"both\r\n")
    os.close(ours)
    os.close(theirs)


def started(tmp_path, code):
    """Returns once the command's output has come through, while the command still runs."""
    code += "\nprint('running', flush=True)\nfor _ in range(1000): time.sleep(0.1)"
    process = subprocess.Popen(
        [NPE, "capture", "--out", "run", "--", BARE_PYTHON, "-c", f"import time, ttnn\n{code}"],
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        cwd=tmp_path,
        start_new_session=True,
    )
    assert "running\n" in process.stdout
    return process


def test_ctrl_c_lets_the_command_finish_its_traces(tmp_path):
    slow_exit = "import atexit; atexit.register(time.sleep, 1); ttnn.slow_add(ttnn.open_device())"
    with started(tmp_path, slow_exit) as process:
        os.killpg(process.pid, signal.SIGINT)
        assert "traces are in" in process.stdout.read()
    assert process.returncode == 130
    assert (tmp_path / "run/.logs/noc_trace_dev0_Add_ID1024.json").exists()


def test_a_second_ctrl_c_kills_the_command(tmp_path):
    with started(tmp_path, "import signal; signal.signal(2, signal.SIG_IGN)") as process:
        os.killpg(process.pid, signal.SIGINT)
        assert "Ctrl-C again" in process.stdout.readline()
        os.killpg(process.pid, signal.SIGINT)
        assert process.wait(timeout=50) == 130
    with pytest.raises(ProcessLookupError):
        os.killpg(process.pid, 0)


@pytest.fixture
def wheel_python(ttnn_python, monkeypatch):
    monkeypatch.delenv("PYTHONPATH")
    return ttnn_python


def test_the_wheel_is_explained(wheel_python, tmp_path):
    words = [NPE, "capture", "--", wheel_python, "-c", "import ttnn; ttnn.open_device(device_id=0)"]
    done = subprocess.run(words, capture_output=True, text=True, cwd=tmp_path)
    assert done.returncode == 2
    assert NO_PROFILER in done.stderr
    assert said(done, "error:")[0].endswith("ENABLE_TRACY=ON, and capture with that build's Python")


def test_the_wheels_ways_of_closing_read_first(capture, wheel_python):
    code = """
import contextlib, ttnn, unittest.mock as mock
ttnn._ttnn.device.ReadDeviceProfiler = lambda mesh: print("read", mesh.id())
ttnn.device.synchronize_device = lambda mesh: None
ways = ttnn.close_device, ttnn.CloseDevice, ttnn.close_mesh_device
for number, close in enumerate([*ways, lambda mesh: ttnn.CloseDevices({0: mesh})]):
    mesh = mock.Mock(spec=ttnn.MeshDevice, id=lambda: number, get_submeshes=list)
    with contextlib.suppress(TypeError):  # The real function refuses a mock.
        close(mesh)
for name in "CreateDevice", "CreateDevices", "open_device":
    assert getattr(ttnn._ttnn.device, name).__wrapped__
for function in (
    ttnn.begin_trace_capture, ttnn.end_trace_capture, ttnn.execute_trace, ttnn.set_fabric_config,
    ttnn.MeshDevice.quiesce_devices, ttnn._ttnn.multi_device.open_mesh_device,
):
    assert function.__wrapped__
"""
    done = capture(wheel_python, "-c", code, status=2)
    assert said(done, "read") == [f"read {number}" for number in range(4)]
    assert "ended with status 0" in done.stderr


def test_the_wheel_reads_the_variables(wheel_python, tmp_path):
    where = "import importlib.util; print(importlib.util.find_spec('ttnn').origin)"
    package = Path(subprocess.check_output([wheel_python, "-c", where], text=True).strip()).parent
    library = (package / "build/lib/libtt_metal.so").read_bytes()
    launcher = (package.parent / "tracy/__main__.py").read_text()
    ours = {name for name in profiling_environment(tmp_path, 1) if name.startswith("TT")}
    assert ours > set(DEFAULTS)
    assert [name for name in ours if f'"{name}"' not in launcher] == []
    # A wheel without the profiler has no code that reads TTNN_OP_PROFILER.
    in_library = [*ours - {"TTNN_OP_PROFILER"}, *CONFLICTS]
    assert [name for name in in_library if f"{name}\0".encode() not in library] == []
