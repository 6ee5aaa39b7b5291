"""Python runs this at start-up, since `npe predict` and `npe capture` put its folder on PYTHONPATH.

It waits for ttnn to be imported, and gives way to the sitecustomize that it hides. This folder runs
in the user's interpreter, so it may use nothing but the standard library.
"""

from __future__ import annotations

import importlib.util
import os
import sys
from importlib.machinery import ModuleSpec
from types import ModuleType

FOLDER = os.path.dirname(__file__)


def load_hook() -> ModuleType:
    """This folder as a package, under a name that no module of the user's has."""
    spec = importlib.util.spec_from_file_location("npe_hook", os.path.join(FOLDER, "__init__.py"))
    if spec is None or spec.loader is None:
        raise ImportError(f"{FOLDER} is incomplete")
    hook = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(hook)
    return hook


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
            load_hook().attach(module)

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
