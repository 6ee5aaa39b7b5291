"""An entry as code. The same code is shown to the user, and run by `npe predict --plan`.

In it, `a0_1` stands for argument 1 of the first of the entry's calls, and `a1_bias` for the
`bias` of the second.
"""

import ast
import textwrap
from typing import Any

from .._core import TensorSpec
from .._ops.ttnn_code import (
    activation_codes,
    config_arguments,
    marked,
    memory_code,
    unfused_activations,
)
from .._values.ttnn_objects import Document
from .found import CallSite, PlanEntry, PlannedInput

WIDTH = 92
# A program config takes the place of these.
_MATMUL_KEYS = ("core_grid", "activation", "program_config", "config", "fused_activation")
_KEYS_OF_LINEAR = {
    **{"input_tensor": "0", "weight_tensor": "1", "bias_tensor": "bias"},
    **{"2": "transpose_a", "3": "transpose_b"},
}


def _name_of(tensor: PlannedInput) -> str:
    key, *indices = tensor.key.split(".")
    return f"a{tensor.call}_{key}" + "".join(f"[{int(index)}]" for index in indices)


def _converted(code: str, spec: TensorSpec) -> str:
    return f"ttnn.to_memory_config({code}, {memory_code(spec.memory)})"


def _call_code(function: str, arguments: dict[str, str]) -> str:
    positional = [arguments[key] for key in sorted(filter(str.isdigit, arguments), key=int)]
    named = [f"{key}={code}" for key, code in arguments.items() if not key.isdigit()]
    return f"{function}({', '.join([*positional, *named])})"


def _wrapped(node: ast.expr, width: int) -> str:
    """On one line if it fits, and else with a line for each argument or item."""
    flat = ast.unparse(node)
    if len(flat) <= width or not isinstance(node, ast.Call | ast.List):
        return flat
    items = [_wrapped(one, width - 5) for one in getattr(node, "args", getattr(node, "elts", []))]
    for one in getattr(node, "keywords", []):
        items.append(f"{one.arg}={_wrapped(one.value, width - 6 - len(one.arg))}")
    opening, closing = (f"{ast.unparse(node.func)}(", ")") if isinstance(node, ast.Call) else "[]"
    return f"{opening}\n{textwrap.indent(''.join(f'{one},{chr(10)}' for one in items), '    ')}{closing}"


class Edit:
    """Of an entry whose calls are a script's."""

    def __init__(self, entry: PlanEntry, sites: list[CallSite]) -> None:
        self._entry, self._sites = entry, sites
        self._roles = roles = [call.role for call in entry.calls]
        self._is_fused = entry.after is not None and len(sites) > 1
        self._main = roles.index("call")
        self._runner = max(i for i, role in enumerate(roles) if role != "activation")
        self._inputs = [one for one in entry.inputs if one.key]

    def _own_arguments(self, call: int) -> dict[str, str]:
        return {one.key: f"a{call}_{one.key}" for one in self._sites[call].arguments}

    def _with_inputs(self, call: int, tensors: list[PlannedInput]) -> dict[str, str]:
        """A call's own arguments, in which those tensors are converted."""
        arguments = self._own_arguments(call)
        lists: dict[str, dict[str, str]] = {}
        for tensor in self._inputs:
            code = _converted(_name_of(tensor), tensor.after) if tensor in tensors else _name_of(tensor)
            key, _, index = tensor.key.partition(".")
            if tensor.call == call and index:
                lists.setdefault(key, {})[index] = code
            elif tensor.call == call:
                arguments[key] = code
        for key, items in lists.items():
            if any(code.startswith("ttnn.") for code in items.values()):
                arguments[key] = f"[{', '.join(items[i] for i in sorted(items, key=int))}]"
        return arguments

    def _arriving(self) -> list[PlannedInput]:
        return [one for one in self._inputs if one.arrival == "converted"]

    def _fused_arguments(self, op: Document) -> dict[str, str]:
        entry, arguments = self._entry, self._with_inputs(self._main, self._arriving())

        def operand(index: int) -> str:
            tensor = entry.inputs[index]
            return self._with_inputs(tensor.call, self._arriving())[tensor.key]

        chained = entry.calls[self._main].chained_key
        chain = f"[{', '.join(activation_codes(op))}]"
        if "bias" in self._roles:
            arguments["bias"] = operand(2)
        if "residual" in self._roles:
            arguments |= {chained: operand(0), "residual_input_tensor": operand(1)}
        if "input_activation" in self._roles:
            side = "ab"[[one.key for one in entry.inputs].index(chained)]
            arguments[f"input_tensor_{side}_activations"] = chain
        if "activation" in self._roles and "config" not in op and op["op"] != "conv2d":
            arguments["activations"] = chain
        return arguments

    def _new_call(self, op: Document, old: Document, output: TensorSpec) -> str:
        site, arguments = self._sites[self._main], self._fused_arguments(op)
        function, given = site.function, dict(arguments)
        keeps_activation = "conv_config" in given and old.get("activations") and not self._is_fused
        configs = config_arguments(op, f"{given['conv_config']}.activation" if keeps_activation else None)
        if "config" in op:
            arguments = {key: code for key, code in arguments.items() if key not in _MATMUL_KEYS}
            if "compute_kernel_config" in given and op["fidelity"] == old["fidelity"]:
                del configs["compute_kernel_config"]
            if "bias" in self._roles or op["op"] != old["op"]:
                function = "ttnn.linear"
                arguments = {_KEYS_OF_LINEAR.get(key, key): one for key, one in arguments.items()}
        if op["op"] == "all_reduce":
            configs.pop("num_workers_per_link", None)
        arguments |= configs
        memory_key = "memory_config" if function != site.function else str(site.memory_key)
        arguments[memory_key] = memory_code(output.memory)
        # These leave their output in the shards in which they compute it.
        if op["op"].endswith("2d") and (output.memory["layout"] != "interleaved" or memory_key not in given):
            arguments[memory_key] = arguments["applied_shard_scheme"] = "None"
        arguments = {key: code for key, code in arguments.items() if code != "None"}
        code = _call_code(function, arguments)
        chain = unfused_activations(op) if "config" in op else []
        return f"ttnn.unary_chain({code}, [{', '.join(chain)}])" if chain else code

    def _code_of(self, call: int) -> str | None:
        """None for a call that only hands its arguments to the next."""
        entry, site = self._entry, self._sites[call]
        if entry.is_conversion:
            tensor = entry.inputs[0]
            is_kept = tensor.arrival == "converted"
            return _converted(_name_of(tensor), tensor.after) if is_kept else _name_of(tensor)
        if not (entry.after and entry.before and entry.output):
            return _call_code(site.function, self._with_inputs(call, self._arriving()))
        if self._roles[call] in ("activation", "input_activation"):
            return f"a{call}_{site.arguments[0].key}" if "0" not in self._own_arguments(call) else f"a{call}_0"
        if call != self._runner:
            return None
        code = self._new_call(entry.after.to_dict(), entry.before.to_dict(), entry.output)
        return _converted(code, entry.stored) if entry.stored else code

    def _laid_out(self) -> dict[str, list[str]]:
        return {
            _name_of(one): [memory_code(one.after.memory), f"ttnn.{one.after.dtype}"]
            for one in self._inputs
            if one.arrival == "laid_out"
        }

    def documents(self) -> list[dict[str, Any]]:
        """For each of its calls, what `hook/planned_calls.py` needs."""
        edits = []
        for call, site in enumerate(self._sites):
            result, runs = self._entry.calls[call].result, call == self._runner
            moved = [one for one in self._inputs if one.arrival != "laid_out" and "." not in one.key]
            edits.append(
                {
                    **{"key": site.key, "source": site.source, "call": call},
                    "code": _flat(self._code_of(call)),
                    "result": result and {key: getattr(result, key) for key in ("shape", "dtype", "layout")},
                    "laid_out": self._laid_out() if runs else {},
                    "freed": [_name_of(one) for one in self._inputs if one.is_freed and runs],
                    # Where other entries are skipped, its tensors may lie elsewhere.
                    "expected": {
                        _name_of(one): _flat(memory_code(one.after.memory))
                        for one in moved
                        if runs and one.arrival == "as_is" and not self._entry.is_conversion
                    },
                    "skipped": _flat(self._as_written(call)),
                }
            )
        return edits

    def _as_written(self, call: int) -> str:
        """The script's own call, on tensors that lie where the script had them."""
        arguments = self._own_arguments(call)
        for one in self._inputs:
            # The call of an input's activation takes that input under its own first key.
            is_handed_on = "input_activation" in self._roles and one.key == self._entry.calls[1].chained_key
            owner, key = (0, self._sites[0].arguments[0].key) if is_handed_on else (one.call, one.key)
            if owner == call and key in arguments and one.before.memory["buffer"] + one.before.memory["layout"] not in ("dramwidth", "dramheight"):
                arguments[key] = _converted(arguments[key], one.before)
        return _call_code(self._sites[call].function, arguments)

    def _in_users_words(self, code: str) -> ast.expr:
        texts = {
            f"a{call}_{one.key}": one.text
            for call, site in enumerate(self._sites)
            for one in site.arguments
        }

        class Renamer(ast.NodeTransformer):
            def visit_Name(self, node: ast.Name) -> ast.expr:
                try:
                    return ast.parse(texts.get(node.id, node.id), mode="eval").body
                except (SyntaxError, ValueError, RecursionError):
                    return node

        renamed: ast.expr = Renamer().visit(ast.parse(code, mode="eval").body)
        return renamed

    def _shown_call(self, call: int, code: str) -> str:
        """With a line for each argument, and a mark on those that the script does not have."""
        node = ast.parse(code, mode="eval").body
        site = self._sites[call]
        if not isinstance(node, ast.Call) or self._entry.is_conversion:
            return marked(_wrapped(self._in_users_words(code), WIDTH), True)
        return self._shown(node, site.function, WIDTH)

    def _shown(self, node: ast.Call, function: str, width: int) -> str:
        name = ast.unparse(node.func)
        lines = []
        for key, value in [*((None, one) for one in node.args), *((k.arg, k.value) for k in node.keywords)]:
            wraps_call = name != function and value is node.args[0] and name != "ttnn.linear"
            if wraps_call and isinstance(value, ast.Call):
                lines.append(self._shown(value, function, width - 4) + ",")
                continue
            start = f"{key}=" if key else ""
            text = _wrapped(self._in_users_words(ast.unparse(value)), width - 16 - len(start))
            is_own = isinstance(value, ast.Name) and value.id.startswith(f"a{self._main}_")
            lines.append(marked(f"{start}{text},", not is_own and not self._is_unfused_name(value)))
        body = textwrap.indent("\n".join(lines), "    ")
        return marked(f"{name}(\n{body}\n)", name != function)

    def _is_unfused_name(self, value: ast.expr) -> bool:
        return isinstance(value, ast.Name) and not self._is_fused

    def code(self) -> str:
        """To paste in place of the script's call."""
        blocks = []
        for name, (memory, dtype) in self._laid_out().items():
            tensor = ast.unparse(self._in_users_words(name))
            settings = _wrapped(ast.parse(f"dict(dtype={dtype}, memory_config={memory})", mode="eval").body, WIDTH)
            label = tensor if tensor.isidentifier() else "weights"
            blocks.append(f"# Where {tensor} is made, as with ttnn.from_torch(..., **{label}_layout):\n" + marked(f"{label}_layout = {settings}", True))
        for call, site in enumerate(self._sites):
            code = self._code_of(call)
            is_dropped = code is None or (self._is_fused and code.isidentifier())
            if code is None or is_dropped:
                blocks.append(f"# Remove the call of {site.function}, which the new one does too.")
            elif self._is_fused or any(one.call == call for one in self._inputs):
                blocks.append(f"{site.target} = " * site.target.isidentifier() + self._shown_call(call, code))
        blocks += [
            marked(ast.unparse(self._in_users_words(f"ttnn.deallocate({_name_of(one)})")), True)
            for one in self._inputs
            if one.is_freed
        ]
        return "".join(f"{block}\n" for block in blocks)


def _flat(code: str | None) -> str | None:
    return code and ast.unparse(ast.parse(code, mode="eval"))
