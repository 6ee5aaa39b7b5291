"""Activations between ttnn's forms and an op file's, which is `leaky_relu(0.1)`."""

from typing import Any

# ttnn's strings that imply parameters.
_STRINGS = {
    "gelu_approx": "gelu(1)",
    "sigmoid_approx": "sigmoid(4, 1)",
    **{name: f"{name}(1)" for name in ("exp", "log", "log2")},
}
_TYPES = {
    "clamp": "CLAMP_TSS",
    "logical_not": "LOGICAL_NOT_UNARY",
    "pow": "POWER",
    **{name: f"{name.upper()}_UNARY_SFPU" for name in ("add", "sub", "mul", "div")},
    **{name: f"UNARY_{name.upper()}" for name in ("eq", "ne", "gt", "lt", "ge", "le")},
}
_NAMES = {kind: name for name, kind in _TYPES.items()}
_SYNONYMS = {
    "reciprocal": "recip",
    "swish": "silu",
    "subtract": "sub",
    "multiply": "mul",
    "divide": "div",
}
_USUAL_PARAMETERS = {
    "hardtanh": "-1, 1",
    "leaky_relu": "0.01",
    "softplus": "1, 20",
    "elu": "1",
    "mish": "0",
    "round": "0",
}


def activation_text(value: Any) -> str:
    """Of one of ttnn's strings, a `UnaryOpType`, a `UnaryWithParam`, or a type with its values."""
    if isinstance(value, str):
        return _STRINGS.get(value.lower(), value.lower())
    kind, *values = value if isinstance(value, tuple | list) else [value]
    values = values or list(getattr(kind, "params", []))
    word = str(getattr(kind, "op_type", kind)).replace("::", ".").rpartition(".")[2].upper()
    name = _NAMES.get(word, word.lower())
    return f"{name}({', '.join(f'{float(one):.9g}' for one in values)})" if values else name


def activation_code(text: str, approximates: bool) -> str:
    """`approximates` decides for a GELU that has no parameter of its own."""
    name, _, given = text.lower().removesuffix(")").partition("(")
    name = _SYNONYMS.get(name, name)
    usual = _USUAL_PARAMETERS | {"gelu": str(int(approximates))}
    values = [str(float(one)) for one in (given or usual.get(name, "")).split(",") if one]
    kind = f"ttnn.UnaryOpType.{_TYPES.get(name, name.upper())}"
    return f"ttnn.UnaryWithParam({', '.join([kind, *values[:2]])})"
