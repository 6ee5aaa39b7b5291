import os
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest
from helpers import ROOT
from npe._capture.mock import mock_environment

sys.path.append(str(ROOT / "benchmarks"))

# A shell's background jobs ignore Ctrl-C, and the commands under test would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(scope="session")
def data():
    folder = Path(os.environ.get("NPE_DATA", ROOT.parent / "shared" / "data"))
    if not (folder / "traces").is_dir():
        pytest.skip(f"the real traces are not in {folder}; name their folder with NPE_DATA")
    return folder


@pytest.fixture(scope="session")
def multicore(data):
    return data / "traces" / "wormhole-multicore"


@pytest.fixture(scope="session")
def faults(data):
    return data.parent / "faults"


@pytest.fixture(scope="session")
def ttnn_ops(data):
    return data.parent / "ttnn-ops"


@pytest.fixture(scope="session")
def ttnn_python():
    python = Path(os.environ.get("NPE_TTNN_PYTHON", ROOT / "build" / "ttnn" / "bin" / "python"))
    if not python.exists():
        stop = pytest.fail if os.environ.get("NPE_REQUIRE_TTNN") else pytest.skip
        stop("real ttnn is missing; run tools/setup-ttnn.sh")
    return python


@pytest.fixture(scope="session")
def on_mock(ttnn_python):
    """Runs ttnn's Python with these arguments on a mock system, and gives what it printed."""

    def run(system, *arguments, **options):
        with tempfile.TemporaryDirectory() as folder:
            environment = mock_environment(Path(folder), system)
            words = [ttnn_python, *map(str, arguments)]
            done = subprocess.run(words, env=environment, capture_output=True, text=True, **options)
        assert done.returncode == 0, done.stderr[-3000:]
        return done.stdout

    return run


@pytest.fixture(autouse=True)
def _private_cache(tmp_path_factory, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.mktemp("cache")))
    for name in ("NPE_CACHE_DIR", "NPE_CACHE_MB"):
        monkeypatch.delenv(name, raising=False)


@pytest.fixture
def command(tmp_path):
    """Runs an installed command in an empty folder."""

    def run(name, *arguments, status=0, **options):
        done = subprocess.run(
            [Path(sys.executable).parent / name, *map(str, arguments)],
            capture_output=True,
            text=True,
            cwd=tmp_path,
            **options,
        )
        assert done.returncode == status, done.stderr
        assert "Traceback" not in done.stderr
        return done

    return run


@pytest.fixture
def cli(command):
    return lambda *arguments, **options: command("npe", *arguments, **options)
