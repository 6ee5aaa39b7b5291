"""An edit as code to paste: in the script's own names, with the changed arguments marked."""

import ast
import re
import sys
import textwrap
from collections.abc import Sequence

from .._core import TensorSpec
from .._ops.ttnn_code import marked, memory_code
from .edits import Edit, flat, name_of
from .found import CallSite

WIDTH = 96
_MARK_WIDTH = len(marked("", True))
_PRECISION_NOTE = "# The precision that it has now, which a program config would lower."
_WRAPPERS = ("ttnn.to_memory_config", "ttnn.unary_chain")

EditedSites = Sequence[tuple[int, CallSite]]  # Each with the number of its entry.


def _parsed(code: str) -> ast.expr:
    return ast.parse(code, mode="eval").body


def shape_text(spec: TensorSpec) -> str:
    shape = list(spec.shape)
    while len(shape) > 2 and shape[0] == 1:
        del shape[0]
    return f"[{'x'.join(map(str, shape))}]"


def _one_line(site: CallSite) -> str:
    try:
        return flat(f"({site.code})")
    except (SyntaxError, ValueError, RecursionError):
        return " ".join(site.code.split())


def _is_within(inner: CallSite, outer: CallSite) -> bool:
    file, _, line = outer.source.rpartition(":")
    count = outer.code.count("\n") + 1 if line.isdecimal() else 0
    return any(inner.source == f"{file}:{int(line) + below}" for below in range(count))


def _comment(text: str) -> str:
    return textwrap.fill(" ".join(text.split()), WIDTH, initial_indent="# ", subsequent_indent="# ")


def _named(site: CallSite) -> str:
    code = textwrap.shorten(_one_line(site) or site.function, 60, placeholder=" ...")
    return f"`{code}` at {site.source}"


def _helper_note(edit: Edit) -> str | None:
    site = next((one for one in edit.sites if one.other_sites), None)
    if site is None:
        return None
    shapes = " and ".join(shape_text(one.before) for one in edit.inputs[:2])
    called = f", first called from {site.caller}" * bool(site.caller)
    return _comment(
        f"{site.source} also runs with other shapes or arguments, which this code does not suit. "
        f"Give this call its own branch or its own copy of the function. "
        f"It is the one on {shapes}{called}."
    )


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

    def __init__(self, edit: Edit, others: EditedSites) -> None:
        self._texts = {
            f"a{call}_{one.key}": one.text
            for call, site in enumerate(edit.sites)
            for one in site.arguments
        }
        entry, first = edit.entry, edit.sites[0]
        chained = f"a1_{entry.calls[1].chained_key}" if edit.is_fused else ""
        if entry.calls[0].role == "input_activation" and self._texts.get(chained) == _one_line(
            first
        ):
            self._texts[chained] = first.arguments[0].text
        self._others = [(number, site) for number, site in others if site not in edit.sites]
        self._sites = edit.sites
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

    def notes_on(self, code: str) -> list[str]:
        """For an argument that has another entry's call written within it."""
        text = self.text(code, sys.maxsize)
        numbers = {
            number
            for number, other in self._others
            if other.code
            and _one_line(other) in text
            and any(_is_within(other, own) for own in self._sites)
        }
        return [
            f"# Entry {number} edits a call within this argument." for number in sorted(numbers)
        ]

    def text(self, code: str, width: int = WIDTH) -> str:
        return _wrapped(self.visit(_parsed(code)), width)


def _keeps_precision(edit: Edit, code: str) -> bool:
    before, after = edit.entry.before, edit.entry.after
    is_new = not code.isidentifier()
    return bool(
        is_new and before and after and before.to_dict()["fidelity"] == after.to_dict()["fidelity"]
    )


def _call_lines(node: ast.Call, edit: Edit, call: int, renamer: _Renamer, width: int) -> str:
    owner = edit.main if edit.is_fused else call
    name, function, own = ast.unparse(node.func), edit.sites[owner].function, f"a{owner}_"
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
        lines += renamer.notes_on(code)
        lines += [_PRECISION_NOTE] * (
            key == "compute_kernel_config" and _keeps_precision(edit, code)
        )
        lines.append(marked(f"{start}{text},", not (code.isidentifier() and code.startswith(own))))
    body = textwrap.indent("\n".join(lines), "    ")
    return marked(f"{name}(\n{body}\n)", name != function)


def _call_block(edit: Edit, call: int, renamer: _Renamer) -> str | None:
    site, code = edit.sites[call], edit.code_of(call)
    if code is None or (edit.is_fused and code.isidentifier()):
        kept = f"Keep only `{site.arguments[0].text}` of" if code else "Remove"
        return _comment(f"{kept} {_named(site)}, since the new call does its work too.")
    if not edit.is_fused and all(one.call != call for one in edit.inputs):
        return None
    node, start = _parsed(code), f"{site.target} = " * site.target.isidentifier()
    start = f"{_comment(f'In place of {_named(site)}:')}\n" * edit.is_fused + start
    if isinstance(node, ast.Call) and not edit.entry.is_conversion:
        return start + _call_lines(node, edit, call, renamer, WIDTH)
    return marked(start + renamer.text(code), True)


def pasted_code(edit: Edit, others: EditedSites) -> str:
    """It takes the place of the script's call."""
    renamer, blocks = _Renamer(edit, others), list[str | None]()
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
    return "".join(f"{block}\n" for block in (_helper_note(edit), *shards, *blocks) if block)
