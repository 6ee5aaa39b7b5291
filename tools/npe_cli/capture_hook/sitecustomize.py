"""Python runs this at start-up, since `npe capture` puts its folder first on PYTHONPATH.

It waits for ttnn to be imported, and gives way to the sitecustomize that it hides. This folder runs
in the user's interpreter, so it may use nothing but the standard library.
"""

from __future__ import annotations

import importlib.util
import os
import sys
from importlib.machinery import ModuleSpec, SourceFileLoader
from types import ModuleType

FOLDER = os.path.dirname(__file__)


class TtnnFinder:
    """Hooks ttnn's extension as it loads, before ttnn's Python half copies its functions."""

    def find_spec(self, name: str, *_: object) -> ModuleSpec | None:
        if name != "ttnn._ttnn":
            return None
        sys.meta_path.remove(self)
        spec = importlib.util.find_spec(name)
        if spec is None or spec.loader is None:
            return None
        execute = spec.loader.exec_module

        def execute_and_hook(module: ModuleType) -> None:
            execute(module)
            hook = ModuleType("npe_ttnn_hook")
            SourceFileLoader(hook.__name__, os.path.join(FOLDER, "ttnn_hook.py")).exec_module(hook)
            try:
                hook.attach(module)
            except AttributeError as error:
                hook.report(f"this version of ttnn could not be hooked: {error}")

        spec.loader.exec_module = execute_and_hook  # type: ignore[method-assign]
        return spec


def run_hidden_sitecustomize() -> None:
    sys.path[:] = [entry for entry in sys.path if entry != FOLDER]
    this = sys.modules.pop(__name__)
    try:
        if importlib.util.find_spec(__name__):
            importlib.import_module(__name__)
    finally:
        sys.modules.setdefault(__name__, this)  # The import under way expects to find one.


sys.meta_path.insert(0, TtnnFinder())
run_hidden_sitecustomize()
