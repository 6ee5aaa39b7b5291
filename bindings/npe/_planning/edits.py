"""An entry as the code that `npe predict --plan` runs. The user is shown the same code.

In it, `a0_1` stands for argument 1 of the first of the entry's calls, and `a1_bias` for the
`bias` of the second.
"""

import ast
from typing import Any

from .._core import TensorSpec
from .._ops.ttnn_code import activation_codes, config_arguments, memory_code, unfused_activations
from .._values.ttnn_objects import Document
from .found import CallSite, PlanEntry, PlannedInput

Arguments = dict[str, str]  # The code of each, by its position or its keyword.

# A program config takes the place of these.
_MATMUL_KEYS = ("core_grid", "activation", "program_config", "config", "fused_activation")
_KEYS_OF_LINEAR = {
    **{"input_tensor": "0", "weight_tensor": "1", "bias_tensor": "bias"},
    **{"2": "transpose_a", "3": "transpose_b"},
}


def name_of(tensor: PlannedInput) -> str:
    key, *indices = tensor.key.split(".")
    return f"a{tensor.call}_{key}" + "".join(f"[{int(index)}]" for index in indices)


def flat(code: str) -> str:
    return ast.unparse(ast.parse(code, mode="eval"))


def _converted(code: str, spec: TensorSpec) -> str:
    return f"ttnn.to_memory_config({code}, {memory_code(spec.memory)})"


def _call_code(function: str, arguments: Arguments) -> str:
    positional = [arguments[key] for key in sorted(filter(str.isdigit, arguments), key=int)]
    named = [f"{key}={code}" for key, code in arguments.items() if not key.isdigit()]
    return f"{function}({', '.join([*positional, *named])})"


def _can_convert_to(spec: TensorSpec) -> bool:
    return bool(spec.memory["buffer"] == "l1" or spec.memory["layout"] == "interleaved")


class Edit:
    """Of an entry whose calls are a script's."""

    def __init__(self, entry: PlanEntry, sites: list[CallSite]) -> None:
        self.entry, self.sites = entry, sites
        self.inputs = [one for one in entry.inputs if one.key]
        self.is_fused = entry.after is not None and len(sites) > 1
        self._roles = [call.role for call in entry.calls]
        self.main = self._roles.index("call")
        # The new call is made in place of this one, by when all its tensors exist.
        self._runner = max(i for i, role in enumerate(self._roles) if role != "activation")

    def _own_arguments(self, call: int) -> Arguments:
        return {one.key: f"a{call}_{one.key}" for one in self.sites[call].arguments}

    def _with_conversions(self, call: int) -> Arguments:
        arguments = self._own_arguments(call)
        lists: dict[str, dict[int, str]] = {}
        for tensor in (one for one in self.inputs if one.call == call):
            code = name_of(tensor)
            code = _converted(code, tensor.after) if tensor.arrival == "converted" else code
            key, _, index = tensor.key.partition(".")
            if index:
                lists.setdefault(key, {})[int(index)] = code
            else:
                arguments[key] = code
        for key, items in lists.items():
            if any(code.startswith("ttnn.") for code in items.values()):
                arguments[key] = f"[{', '.join(items[index] for index in sorted(items))}]"
        return arguments

    def _fused_arguments(self, op: Document) -> Arguments:
        entry, arguments = self.entry, self._with_conversions(self.main)

        def operand(index: int) -> str:
            tensor = entry.inputs[index]
            return self._with_conversions(tensor.call)[tensor.key]

        chained = entry.calls[self.main].chained_key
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
        site, arguments = self.sites[self.main], self._fused_arguments(op)
        function, given = site.function, dict(arguments)
        keeps_activation = "conv_config" in given and old.get("activations") and not self.is_fused
        own_activation = f"{given['conv_config']}.activation" if keeps_activation else None
        configs = config_arguments(op, own_activation)
        if "config" in op:
            arguments = {key: code for key, code in arguments.items() if key not in _MATMUL_KEYS}
            if "compute_kernel_config" in given and op["fidelity"] == old["fidelity"]:
                del configs["compute_kernel_config"]
            if "bias" in self._roles or op["op"] != old["op"]:
                function = "ttnn.linear"
                arguments = {_KEYS_OF_LINEAR.get(key, key): one for key, one in arguments.items()}
        if op["op"] == "all_reduce":
            configs.pop("num_workers_per_link", None)
        memory_key = "memory_config" if function != site.function else str(site.memory_key)
        arguments |= configs | {memory_key: memory_code(output.memory)}
        # These leave their output in the shards in which they compute it.
        is_sharded = output.memory["layout"] != "interleaved"
        if op["op"].endswith("2d") and (is_sharded or memory_key not in given):
            arguments[memory_key] = arguments["applied_shard_scheme"] = "None"
        code = _call_code(function, {key: one for key, one in arguments.items() if one != "None"})
        chain = unfused_activations(op) if "config" in op else []
        return f"ttnn.unary_chain({code}, [{', '.join(chain)}])" if chain else code

    def code_of(self, call: int) -> str | None:
        """None for a call that only hands its arguments to the next."""
        entry, site = self.entry, self.sites[call]
        if entry.is_conversion:
            tensor = entry.inputs[0]
            is_kept = tensor.arrival == "converted"
            return _converted(name_of(tensor), tensor.after) if is_kept else name_of(tensor)
        if not (entry.after and entry.before and entry.output):
            return _call_code(site.function, self._with_conversions(call))
        if self._roles[call] in ("activation", "input_activation"):
            own = self._own_arguments(call)
            return own.get("0", own[site.arguments[0].key])
        if call != self._runner:
            return None
        code = self._new_call(entry.after.to_dict(), entry.before.to_dict(), entry.output)
        return _converted(code, entry.stored) if entry.stored else code

    def _code_if_skipped(self, call: int) -> str:
        """The script's own call, on tensors that lie where the script had them."""
        entry, arguments = self.entry, self._own_arguments(call)
        if entry.is_conversion and not entry.replaced:  # It never moved its tensor.
            return name_of(entry.inputs[0])
        for tensor in self.inputs:
            owner, key = tensor.call, tensor.key
            # The call of an input's activation takes that input under its own first key.
            if "input_activation" in self._roles and key == entry.calls[1].chained_key:
                owner, key = 0, self.sites[0].arguments[0].key
            if owner == call and key in arguments and _can_convert_to(tensor.before):
                arguments[key] = _converted(arguments[key], tensor.before)
        return _call_code(self.sites[call].function, arguments)

    def documents(self) -> list[dict[str, Any]]:
        """For each of its calls, what `hook/planned_calls.py` needs."""
        edits = []
        for call, site in enumerate(self.sites):
            result, code = self.entry.calls[call].result, self.code_of(call)
            inputs = self.inputs if call == self._runner else []
            edits.append(
                {
                    **{"key": site.key, "source": site.source, "written": site.code, "call": call},
                    "code": code and flat(code),
                    "result": result
                    and {key: getattr(result, key) for key in ("shape", "dtype", "layout")},
                    "laid_out": {
                        name_of(one): [
                            flat(memory_code(one.after.memory)),
                            f"ttnn.{one.after.dtype}",
                        ]
                        for one in inputs
                        if one.arrival == "laid_out"
                    },
                    "freed": [name_of(one) for one in inputs if one.is_freed],
                    # Where other entries are skipped, its tensors may lie elsewhere.
                    "expected": {
                        name_of(one): flat(memory_code(one.after.memory))
                        for one in inputs
                        if one.arrival == "as_is" and "." not in one.key and self.entry.replaced
                    },
                    "skipped": flat(self._code_if_skipped(call)),
                }
            )
        return edits
