"""Predicts a block of ttnn code, in the process that runs it."""

import atexit
import contextlib
import os
import runpy
import shutil
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

from .._support.errors import InputError
from .._support.files import write_file
from .._support.types import PathLike
from .clusters import mocked_system
from .graph import Document, GraphBuilder, graph_text
from .mock import HOOK_FOLDER, mock_environment

if TYPE_CHECKING:
    from .._results.results import Analysis


class Prediction:
    """What a block launched. It is complete once the block has ended."""

    def __init__(self) -> None:
        self._document: Document | None = None

    def save(self, path: PathLike) -> None:
        """As a graph, which every command and `npe.analyze` take."""
        if self._document is None:
            raise InputError("a prediction is complete only after its `with` block")
        write_file(path, graph_text(self._document))

    def analyze(self, **options: Any) -> "Analysis":
        """Takes the options of `npe.analyze`."""
        from .._runs.analyze import analyze

        with tempfile.TemporaryDirectory() as folder:
            self.save(file := Path(folder, "graph.json"))
            return analyze(file, **options)


def use_mock_device(device: str = "N150") -> None:
    """From now on, ttnn in this process runs on a mock of that system, and never on a chip."""
    system = mocked_system(device)
    if os.environ.get("NPE_MOCK_SYSTEM", system) != system:
        raise InputError(f"this process mocks {os.environ['NPE_MOCK_SYSTEM']}, and only that")
    if "NPE_MOCK_SYSTEM" in os.environ and "npe_hook" in sys.modules:
        return
    if "ttnn" in sys.modules:
        raise InputError(
            "ttnn is imported already, and may hold a real chip; "
            "call npe.use_mock_device() before importing it"
        )
    folder, owner = Path(tempfile.mkdtemp(prefix="npe-")), os.getpid()

    @atexit.register
    def remove_folder() -> None:
        if owner == os.getpid():  # And not a fork of it.
            shutil.rmtree(folder, ignore_errors=True)

    environment = mock_environment(folder, system, records=True)
    for name in os.environ.keys() - environment.keys():
        del os.environ[name]
    os.environ.update(environment)
    if not any(type(finder).__name__ == "TtnnFinder" for finder in sys.meta_path):
        runpy.run_path(str(HOOK_FOLDER / "sitecustomize.py"))


def _mark_block(is_inside: bool) -> None:
    for recorder in getattr(sys.modules.get("npe_hook"), "recorders", []):
        recorder.note("block", is_inside)
        recorder.flush()


@contextlib.contextmanager
def predict(device: str | None = None) -> Iterator[Prediction]:
    """Records the device ops of a `with` block, which runs on a mock device.

    device: the system to mock; by default that of `use_mock_device`, else an N150.
    """
    use_mock_device(device or os.environ.get("NPE_MOCK_SYSTEM", "N150"))
    prediction = Prediction()
    _mark_block(True)
    try:
        yield prediction
    finally:
        _mark_block(False)
    builder = GraphBuilder(Path(os.environ["NPE_RECORD_FOLDER"]))
    prediction._document = builder.document(os.environ["NPE_MOCK_SYSTEM"])
