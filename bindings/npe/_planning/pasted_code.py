"""An edit as code to paste: in the script's own names, with the changed arguments marked."""

import ast
import re
import textwrap

from .._core import TensorSpec
from .._ops.ttnn_code import marked, memory_code
from .edits import Edit, flat, name_of

WIDTH = 96
_MARK_WIDTH = len(marked("", True))
_WRAPPERS = ("ttnn.to_memory_config", "ttnn.unary_chain")


def _parsed(code: str) -> ast.expr:
    return ast.parse(code, mode="eval").body


def _wrapped(node: ast.expr, width: int) -> str:
    """On one line if it fits. Otherwise its arguments or items fill the lines below."""
    text = ast.unparse(node)
    if len(text) <= width or not isinstance(node, ast.Call | ast.List):
        return text
    is_call = isinstance(node, ast.Call)
    parts = [("", one) for one in (node.args if isinstance(node, ast.Call) else node.elts)]
    parts += [(f"{one.arg}=", one.value) for one in getattr(node, "keywords", [])]
    lines: list[str] = []
    for start, value in parts:
        item = f"{start}{_wrapped(value, width - 5 - len(start))},"
        if lines and "\n" not in lines[-1] + item and len(lines[-1] + item) + 5 <= width:
            lines[-1] += f" {item}"
        else:
            lines.append(item)
    opening = f"{ast.unparse(node.func)}(" if isinstance(node, ast.Call) else "["
    body = textwrap.indent("\n".join(lines), "    ")
    return f"{opening}\n{body}\n{')' if is_call else ']'}"


def _name_of_shards(spec: TensorSpec) -> str:
    """Such as `block_8x8_128x96`: the cores, then each one's shard."""
    memory = spec.memory
    ranges = memory.get("core_ranges") or []
    count = sum((right - left + 1) * (bottom - top + 1) for left, top, right, bottom in ranges)
    words = ["dram"] * (memory["buffer"] == "dram") + [memory["layout"]]
    words.append(f"{count}_cores" if ranges else "{}x{}".format(*memory["grid"]))
    words.append("{}x{}".format(*memory["shard_shape"]))
    return "_".join(words + ["by_columns"] * (memory["orientation"] == "col_major"))


class _Renamer(ast.NodeTransformer):
    """Puts the script's own text for its arguments, and a name for each sharded memory config."""

    def __init__(self, edit: Edit) -> None:
        self._texts = {
            f"a{call}_{one.key}": one.text
            for call, site in enumerate(edit.sites)
            for one in site.arguments
        }
        entry = edit.entry
        self._names: dict[str, str] = {}
        for spec in [*(one.after for one in edit.inputs), entry.output, entry.stored]:
            if spec and spec.memory["layout"] != "interleaved":
                name = _name_of_shards(spec)
                name += f"_{len(self._names)}" * (name in self._names.values())
                self._names.setdefault(flat(memory_code(spec.memory)), name)
        self.used: dict[str, ast.expr] = {}

    def visit_Name(self, node: ast.Name) -> ast.expr:
        try:
            return _parsed(self._texts.get(node.id, node.id))
        except (SyntaxError, ValueError, RecursionError):
            return node

    def visit_Call(self, node: ast.Call) -> ast.AST:
        if name := self._names.get(ast.unparse(node)):
            self.used[name] = node
            return ast.Name(name)
        return self.generic_visit(node)

    def text(self, code: str, width: int = WIDTH) -> str:
        return _wrapped(self.visit(_parsed(code)), width)


def _call_lines(node: ast.Call, edit: Edit, call: int, renamer: _Renamer, width: int) -> str:
    name, function = (
        ast.unparse(node.func),
        edit.sites[edit.main if edit.is_fused else call].function,
    )
    own = f"a{edit.main if edit.is_fused else call}_"
    lines: list[str] = []
    for key, value in [
        *((None, one) for one in node.args),
        *((k.arg, k.value) for k in node.keywords),
    ]:
        if name in _WRAPPERS and name != function and not lines and isinstance(value, ast.Call):
            lines.append(_call_lines(value, edit, call, renamer, width - 4) + ",")
            continue
        start, code = f"{key}=" if key else "", ast.unparse(value)
        text = renamer.text(code, width - 5 - _MARK_WIDTH - len(start) * (len(code) < width))
        lines.append(marked(f"{start}{text},", not (code.isidentifier() and code.startswith(own))))
    body = textwrap.indent("\n".join(lines), "    ")
    return marked(f"{name}(\n{body}\n)", name != function)


def _call_block(edit: Edit, call: int, renamer: _Renamer) -> str | None:
    site, code = edit.sites[call], edit.code_of(call)
    if code is None or (edit.is_fused and code.isidentifier()):
        return f"# Remove the call of {site.function}, since the new call does its work too."
    if not edit.is_fused and all(one.call != call for one in edit.inputs):
        return None
    node, start = _parsed(code), f"{site.target} = " * site.target.isidentifier()
    if isinstance(node, ast.Call) and not edit.entry.is_conversion:
        return start + _call_lines(node, edit, call, renamer, WIDTH)
    return marked(start + renamer.text(code), True)


def pasted_code(edit: Edit) -> str:
    """It takes the place of the script's call."""
    renamer, blocks = _Renamer(edit), list[str | None]()
    for one in (one for one in edit.inputs if one.arrival == "laid_out"):
        tensor = " ".join(renamer.text(name_of(one)).split())
        name = re.sub(r"\W+", "_", tensor).strip("_") + "_layout"
        settings = (
            f"dict(dtype=ttnn.{one.after.dtype}, memory_config={memory_code(one.after.memory)})"
        )
        blocks.append(f"# Where {tensor} is loaded, as in ttnn.from_torch(..., **{name}):")
        blocks.append(marked(f"{name} = {renamer.text(settings)}", True))
    blocks += [_call_block(edit, call, renamer) for call in range(len(edit.sites))]
    freed = (f"ttnn.deallocate({name_of(one)})" for one in edit.inputs if one.is_freed)
    blocks += [marked(renamer.text(code), True) for code in freed]
    shards = [f"{name} = {_wrapped(node, WIDTH)}" for name, node in renamer.used.items()]
    return "".join(f"{block}\n" for block in (*shards, *blocks) if block)
