"""What runs inside the user's ttnn program. Environment variables choose its parts."""

import contextlib
import os
from pathlib import Path
from typing import Any

from . import profiler_reader
from .observing import report


def link_sources(extension: Any) -> None:
    """The mock's root is ttnn's own, but for the compiler."""
    package = Path(extension.__file__).resolve().parent
    given = os.environ["NPE_MOCK_USERS_ROOT"]
    roots = [Path(given).absolute()] if given else [package, package.parents[1]]
    own = next((root for root in roots if (root / "tt_metal").is_dir()), package)
    mock = Path(os.environ["TT_METAL_RUNTIME_ROOT"])
    for name in ("tt_metal", "ttnn", "runtime/hw"):
        with contextlib.suppress(FileExistsError):  # Another process of the command came first.
            (mock / name).symlink_to(own / name)


def attach(extension: Any) -> None:
    try:
        if "NPE_MOCK_USERS_ROOT" in os.environ:
            link_sources(extension)
        if "NPE_CAPTURE_READ_EVERY" in os.environ:
            profiler_reader.attach(extension)
    except AttributeError as error:
        report(f"this version of ttnn could not be hooked: {error}")
