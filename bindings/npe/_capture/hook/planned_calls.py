"""Applies a plan to the running script, by making each edited call in place of the script's own."""

import atexit
import functools
import json
import linecache
import os
import sys
import threading
from collections.abc import Callable
from typing import Any

from .call_sites import Arguments, by_key, is_tensor, place_of_call, site_key
from .expressions import PlanError, evaluate
from .observing import observe, report

Edit = dict[str, Any]
_OPERATORS = ("__add__", "__radd__", "__sub__", "__mul__", "__rmul__")


class Tensor:
    """Stands for the result of a call that the next one takes in, with that call's arguments."""

    def __init__(self, result: dict[str, Any], names: dict[str, Any]) -> None:
        ttnn = sys.modules["ttnn"]
        self.shape = ttnn.Shape(result["shape"])
        self.dtype = getattr(ttnn.DataType, result["dtype"].upper())
        self.layout = getattr(ttnn.Layout, result["layout"].upper())
        self.names = names


class Weights:
    """Each is laid out anew at its first use, and from then on stands in for the script's own."""

    def __init__(self) -> None:
        self._new: dict[int, tuple[Any, Any]] = {}

    def current(self, value: Any) -> Any:
        return self._new[id(value)][1] if id(value) in self._new else value

    def lay_out(self, old: Any, memory: Any, dtype: Any) -> Any:
        if any(old is new for _, new in self._new.values()):
            return old
        ttnn = sys.modules["ttnn"]
        # A tensor takes no weak reference, so those that only this holds are found by counting.
        unused = [key for key, pair in self._new.items() if sys.getrefcount(pair[0]) <= 2]
        for key in unused:
            del self._new[key]
        # Through the host, since device ops would count as the pass's.
        device, on_host = old.device(), ttnn.from_device(old)
        ttnn.deallocate(old)
        if dtype != old.dtype:
            on_host = ttnn.to_dtype(on_host, dtype)
        self._new[id(old)] = old, ttnn.to_device(on_host, device, memory_config=memory)
        return self._new[id(old)][1]


class Planner:
    def __init__(self, edits: list[Edit]) -> None:
        self._edits = {edit["key"]: edit for edit in edits}
        self._places = {key.rpartition(":")[0] for key in self._edits}
        self._unmet = dict(self._edits)
        self._unchecked: dict[int, list[Edit]] = {}  # By entry.
        for edit in edits:
            self._unchecked.setdefault(edit["entry"], []).append(edit)
        self._weights = Weights()
        self._inside = threading.local()
        self._is_started = False

    def start(self, _: object = None) -> None:
        """After the recorder has, so that it records the edited calls."""
        if self._is_started:
            return
        self._is_started = True
        ttnn, decorators = sys.modules["ttnn"], sys.modules["ttnn.decorators"]
        for kind in decorators.FastOperation, decorators.Operation:
            kind.__call__ = self._wrapped(kind.__call__)
        for name in _OPERATORS:
            setattr(Tensor, name, getattr(ttnn.Tensor, name))
        device_of = ttnn.Tensor.device
        ttnn.Tensor.device = lambda tensor: device_of(self._weights.current(tensor))
        atexit.register(self._report_unmet)

    def _report_unmet(self) -> None:
        entries = {edit["entry"]: edit["source"] for edit in self._unmet.values()}
        for entry, source in entries.items():
            report(
                f"entry {entry} of the plan met no call at {source}. If the script or its shapes "
                "have changed, plan it again"
            )

    def _wrapped(self, call: Callable[..., Any]) -> Callable[..., Any]:
        @functools.wraps(call)
        def planned(operation: Any, *arguments: Any, **keywords: Any) -> Any:
            if getattr(self._inside, "is_set", False):
                return call(operation, *arguments, **keywords)
            function, place = operation.python_fully_qualified_name, place_of_call()
            given = by_key(arguments, keywords)
            is_near = place.name in self._places
            edit = self._edits.get(site_key(function, place, given)) if is_near else None
            self._inside.is_set = True
            try:
                given = {key: self._weights.current(value) for key, value in given.items()}
                if edit:
                    self._check_script(edit, str(place.source))
                    return self._edited(edit, function, given)
                positional = [given.pop(str(position)) for position in range(len(arguments))]
                return call(operation, *positional, **given)
            except Exception as error:
                self._blame(edit, place.source, error)
                raise
            finally:
                self._inside.is_set = False

        return planned

    def _check_script(self, edit: Edit, source: str) -> None:
        """Half of a fusion would compute something else, so all its calls must be there."""
        file, name = source.rpartition(":")[0], edit["key"].split(":")[0]
        for one in self._unchecked.pop(edit["entry"], []):
            own_name, line, *_ = one["key"].split(":")
            written = one["written"].partition("\n")[0].strip()
            if own_name == name and written not in linecache.getline(file, int(line)):
                raise PlanError(f"{file}:{line} is no longer `{written}`; plan the script again")

    def _has_missed(self, source: str | None) -> bool:
        place = os.path.basename(source or "") + ":"
        return any(key.startswith(place) for key in self._unmet)

    def _blame(self, edit: Edit | None, source: str | None, error: Exception) -> None:
        reason = str(error).partition("backtrace:")[0]
        reason = " ".join((reason.partition("info:")[2] or reason).split())[:600]
        if edit:
            report(f"entry {edit['entry']} of the plan was refused at {source}: {reason}")
        elif "L1" in reason and not self._has_missed(source):
            report(f"with the plan, L1 is too full at {source}; plan again with --reserve-l1")
        else:
            report(
                f"the call at {source} failed, and the plan has no entry for it. If the script or "
                "its shapes have changed, plan it again. To skip an entry, empty its `changes` "
                "rather than deleting it"
            )
        self._unmet = {}  # The script ends here.

    def _edited(self, edit: Edit, function: str, given: Arguments) -> Any:
        ttnn = sys.modules["ttnn"]
        self._unmet.pop(edit["key"], None)
        names = {f"a{edit['call']}_{key}": value for key, value in given.items()}
        for value in given.values():
            if isinstance(value, Tensor):
                names |= value.names
                value.names = {}
        if edit["code"] is None:
            return Tensor(edit["result"], names)
        for name, (memory, dtype) in edit["laid_out"].items():
            if is_tensor(names[name]):
                names[name] = self._weights.lay_out(
                    names[name], evaluate(memory, {}), evaluate(dtype, {})
                )
        for name, memory in edit.get("placed", {}).items():
            names[name] = ttnn.to_memory_config(names[name], evaluate(memory, {}))
        result = evaluate(edit["code"], names, [function])
        for name in edit["freed"]:
            ttnn.deallocate(evaluate(name, names))
        return result


def attach(extension: Any, file: str) -> None:
    with open(file, encoding="utf-8") as stream:
        planner = Planner(json.load(stream))
    observe(extension.device, "open_device CreateDevice CreateDevices", after=planner.start)
    observe(extension.multi_device, "open_mesh_device", after=planner.start)
