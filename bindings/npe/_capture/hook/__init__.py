"""What runs inside the user's ttnn program. Environment variables choose its parts."""

import os
from typing import Any

from . import mock_device, planned_calls, profiler_reader, recorder
from .observing import report

recorders: list[recorder.Recorder] = []


def attach(extension: Any) -> None:
    try:
        if "NPE_MOCK_USERS_ROOT" in os.environ:
            mock_device.attach(extension)
        if "NPE_CAPTURE_READ_EVERY" in os.environ:
            profiler_reader.attach(extension)
        if folder := os.environ.get("NPE_RECORD_FOLDER"):
            with open(os.path.join(folder, "imported"), "w"):
                pass
            if hasattr(extension, "graph"):
                recorders.append(recorder.attach(extension, folder))
        if plan := os.environ.get("NPE_PLAN_FILE"):
            planned_calls.attach(extension, plan)
    except AttributeError as error:
        report(f"this version of ttnn could not be hooked: {error}")
