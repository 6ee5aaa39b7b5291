"""Evaluates a plan's code. A plan is a file, so its code may only build ttnn's configs, convert
tensors and make the call that it replaces."""

import ast
import functools
import sys
from collections.abc import Collection, Mapping
from typing import Any

_FUNCTIONS = ("ttnn.to_memory_config", "ttnn.linear", "ttnn.unary_chain")
_CLASS_ENDINGS = ("Config", "Spec", "CoreCoord", "CoreRange", "CoreRangeSet", "UnaryWithParam")


class PlanError(Exception):
    pass


@functools.cache
def _parsed(code: str) -> ast.expr:
    return ast.parse(code, mode="eval").body


@functools.cache
def _of_ttnn(name: str) -> Any:
    first, *path = name.split(".")
    if first != "ttnn" or not all(part.isidentifier() and part[0] != "_" for part in path):
        raise PlanError(f"a plan may not name {name}")
    return functools.reduce(getattr, path, sys.modules["ttnn"])


def _is_native(kind: Any) -> bool:
    return isinstance(kind, type) and kind.__module__.startswith("ttnn._ttnn")


def evaluate(code: str, names: Mapping[str, Any], functions: Collection[str] = ()) -> Any:
    def call(node: ast.Call) -> Any:
        name = ast.unparse(node.func)
        called = _of_ttnn(name)
        is_config = _is_native(called) and name.endswith(_CLASS_ENDINGS)
        if not is_config and name not in (*_FUNCTIONS, *functions):
            raise PlanError(f"a plan may not call {name}")
        keywords = {str(one.arg): value_of(one.value) for one in node.keywords}
        return called(*map(value_of, node.args), **keywords)

    def value_of(node: ast.expr) -> Any:
        match node:
            case ast.Name(id=name) if name in names:
                return names[name]
            case ast.Attribute(value=ast.Name(id=name), attr="activation") if name in names:
                return names[name].activation
            case ast.Attribute() if _is_native(type(constant := _of_ttnn(ast.unparse(node)))):
                return constant
            case ast.Subscript(value=items, slice=ast.Constant(value=int(index))):
                return value_of(items)[index]
            case ast.List(elts=items) | ast.Tuple(elts=items):
                return [value_of(one) for one in items]
            case ast.Call():
                return call(node)
            case ast.Constant(value=None | int() | float()) | ast.UnaryOp():
                return ast.literal_eval(node)
        raise PlanError(f"a plan may not hold {ast.unparse(node):.60}")

    try:
        return value_of(_parsed(code))
    finally:
        names = {}  # These functions refer to each other, and would keep the tensors alive.
