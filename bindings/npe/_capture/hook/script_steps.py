"""Notes the script's own calls of ttnn, each with its tensors, so that a plan can edit them."""

import functools
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from .call_sites import Arguments, Place, place_of_call, plain, site_key, tensors_in
from .python_calls import callers_line

# What the script may do with a tensor besides handing it to one of ttnn's functions.
TENSOR_METHODS = (
    "memory_config is_sharded buffer_address cpu item to_list to_numpy to_torch deallocate "
    "reshape to"
)
_IMAGE_FUNCTIONS = ("ttnn.conv2d", "ttnn.max_pool2d", "ttnn.avg_pool2d")
_Address = tuple[int, int | None]  # A kind of memory, and a place in it.


@dataclass
class Seen:
    """A tensor on a device."""

    key: str
    address: _Address
    printed: tuple[str, ...]


@dataclass
class Step:
    key: str
    function: str
    place: Place
    caller: str
    keys: tuple[str, ...]
    memory_key: str | None
    values: dict[str, Any]
    inputs: list[Seen]
    outputs: list[Seen] = field(default_factory=list)
    ids: range = range(0)
    is_void: bool = False


def _seen(values: Any) -> Iterator[Seen]:
    for key, tensor in tensors_in(values):
        if tensor.device() is not None:
            memory = tensor.memory_config()
            kinds = (str(one).replace(".", "::") for one in (tensor.dtype, tensor.layout))
            address = (memory.buffer_type.value, tensor.buffer_address())
            yield Seen(key, address, (str(list(tensor.shape)), *kinds, str(memory)))


@functools.cache
def _takes_memory_config(operation: Any) -> bool:
    function = getattr(operation, "function", None)
    signatures = getattr(getattr(function, "__call__", None), "__nb_signature__", ())  # noqa: B004
    return bool(signatures) and all(" memory_config:" in one[0] for one in signatures)


def begin_step(function: str, operation: Any, arguments: Arguments) -> Step:
    place = place_of_call()
    given = [key for key, one in arguments.items() if type(one).__name__ == "MemoryConfig"]
    memory_key = next((key for key in given if key.isdigit()), "memory_config")
    values = arguments.items() if function in _IMAGE_FUNCTIONS else ()
    # These take one unless their `pad_value` is given by its position.
    is_plain_turn = function in ("ttnn.permute", "ttnn.transpose") and not any(
        key.isdigit() and isinstance(value, float) for key, value in arguments.items()
    )
    takes_memory = is_plain_turn or _takes_memory_config(operation)
    return Step(
        site_key(function, place, arguments),
        function,
        place,
        callers_line(),
        tuple(arguments),
        memory_key if takes_memory else None,
        {key: plain(value) for key, value in values},
        list(_seen(arguments)),
    )


def end_step(step: Step, result: Any, ids: range) -> None:
    step.outputs, step.ids = list(_seen([result])), ids


def site_of(step: Step) -> dict[str, Any]:
    return {
        **{
            name: getattr(step, name)
            for name in ("key", "function", "caller", "keys", "memory_key", "values")
        },
        **{name: getattr(step.place, name) for name in ("source", "code", "is_reflected")},
        "inputs": [[one.key, *one.printed] for one in step.inputs],
        "outputs": [one.printed for one in step.outputs],
    }
