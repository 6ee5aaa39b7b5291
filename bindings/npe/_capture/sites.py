"""A place at which the script calls ttnn, with the text of each of its arguments."""

import ast
import contextlib
import json
from collections import Counter
from typing import Any

from .._support.ttnn_names import SLICE_TYPES
from .attributes import Recorded

Document = dict[str, Any]


def _item(spread: ast.expr, key: int | str) -> ast.expr:
    return ast.Subscript(spread, ast.Constant(key))


def _positional(given: list[ast.expr], count: int) -> list[ast.expr]:
    """With `*items` written out. Empty if several leave open which argument is whose."""
    written: list[ast.expr] = []
    for one in given:
        spread = one.value if isinstance(one, ast.Starred) else None
        written += spread.elts if isinstance(spread, ast.Tuple | ast.List) else [one]
    spreads = [(at, one) for at, one in enumerate(written) if isinstance(one, ast.Starred)]
    for at, one in spreads[:1]:
        written[at : at + 1] = [_item(one.value, i) for i in range(count - len(written) + 1)]
    return written if len(spreads) < 2 else []


def _written_arguments(site: Recorded) -> tuple[dict[str, ast.expr], str]:
    """By their keys, and the target of `x += y`. Empty unless the code is that very call."""
    statement = None
    for code in site["code"], f"({site['code']})":  # It may have been within brackets.
        with contextlib.suppress(SyntaxError, ValueError):
            (statement,) = ast.parse(code).body
    match statement:
        case ast.Expr(ast.Call(args=given, keywords=named)):
            count = sum(map(str.isdigit, site["keys"]))
            found = {str(i): one for i, one in enumerate(_positional(given, count))}
            found |= {one.arg: one.value for one in named if one.arg}
            spreads = [one.value for one in named if not one.arg]
            rest = [key for key in site["keys"] if key not in found and not key.isdigit()]
            found |= {key: _item(spreads[0], key) for key in rest if len(spreads) == 1}
            return (found if found.keys() <= set(site["keys"]) else {}), ""
        case ast.Expr(ast.BinOp(left, _, right)) | ast.AugAssign(left, _, right):
            sides = (right, left) if site["is_reflected"] else (left, right)
            target = ast.unparse(left) if isinstance(statement, ast.AugAssign) else ""
            return dict(zip("01", sides, strict=True)), target
    return {}, ""


def _is_named(written: dict[str, ast.expr], key: str) -> bool:
    return isinstance(written.get(key), ast.Name | ast.Attribute)


def _op_keys(value: Any) -> Any:
    """As an op file spells them. An activation is read from the device op."""
    if isinstance(value, dict):
        return {key: _op_keys(one) for key, one in value.items() if key != "activation"}
    return (
        SLICE_TYPES.get(value, value.removesuffix("_sharded")) if isinstance(value, str) else value
    )


def with_other_sites(sites: list[Document]) -> list[Document]:
    """Each says how many others share its place, as those of a helper function do."""
    counts = Counter(key.rpartition(":")[0] for key in {site["key"] for site in sites} if key)
    others = (counts[site["key"].rpartition(":")[0]] - 1 for site in sites)
    return [
        site | {"other_sites": count} if count > 0 else site
        for site, count in zip(sites, others, strict=True)
    ]


def site_document(site: Recorded, inputs: list[Document], outputs: list[Document]) -> Document:
    written, target = _written_arguments(site)
    texts = {key: f"argument_{key}" if key.isdigit() else key for key in site["keys"]}
    texts |= {key: ast.unparse(node) for key, node in written.items()}
    document = {
        **{key: site[key] for key in ("key", "function", "source", "caller", "code", "memory_key")},
        "target": target,
        "arguments": [{"key": key, "text": text} for key, text in texts.items()],
        "inputs": [one | {"is_named": _is_named(written, one["key"])} for one in inputs],
        "outputs": outputs,
        "values": site["values"] and json.dumps(_op_keys(site["values"])),
    }
    return {key: value for key, value in document.items() if value or key == "key"}
