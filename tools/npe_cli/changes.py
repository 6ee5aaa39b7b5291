"""The flags that describe a what-if."""

import argparse
import dataclasses
import json
from collections.abc import Callable, Sequence
from typing import Any

import npe
from npe.files import read_text

from . import options

CHANGES_VERSION = 1
FLAGS = {field.name: field.metadata for field in dataclasses.fields(npe.Change) if field.metadata}
SWITCHES = [name for name, flag in FLAGS.items() if flag["type"] is bool]
VALUES = [name for name in FLAGS if name not in SWITCHES]


def tile(text: str) -> tuple[int, int]:
    x, y = text.strip("() ").split(",")
    return int(x), int(y)


def cores(text: str) -> list[tuple[int, int]]:
    first, _, last = text.partition(":")
    (x0, y0), (x1, y1) = tile(first), tile(last or first)
    if max(x0, y0, x1, y1) > 127 or min(x0, y0, x1, y1) < 0:
        raise ValueError
    columns, rows = range(min(x0, x1), max(x0, x1) + 1), range(min(y0, y1), max(y0, y1) + 1)
    return [(x, y) for x in columns for y in rows]


def move(text: str) -> tuple[tuple[int, int], tuple[int, int]]:
    source, target = text.split(":")
    return tile(source), tile(target)


def setting(value_type: Callable[[str], Any]) -> Callable[[str], tuple[str, Any]]:
    def key_and_value(text: str) -> tuple[str, Any]:
        key, value = text.split("=")
        return key.strip(), value_type(value)

    key_and_value.__name__ = "KEY=VALUE"  # As argparse names it in an error.
    return key_and_value


def add_arguments(parser: argparse.ArgumentParser, *, swept: bool) -> None:
    """With `swept`, each value may be a list."""
    group = parser.add_argument_group(
        "changes" + " (every combination of the lists is run)" * swept
    )
    for name, flag in FLAGS.items():
        value: dict[str, Any] = {
            "type": options.list_of(flag["type"]) if swept else flag["type"],
            "metavar": flag["metavar"] + ",..." * swept,
        }
        group.add_argument(
            f"--{name.replace('_', '-')}",
            help=flag["help"],
            **{"action": "store_true"} if name in SWITCHES else value,
        )
    many: dict[str, Any] = {"action": "append", "default": []}
    group.add_argument(
        "--move", type=move, metavar="X,Y:X,Y", help="put a core on another tile", **many
    )
    group.add_argument(
        "--set",
        type=setting(options.list_of(float) if swept else float),
        metavar="KEY=VALUE" + ",..." * swept,
        help="change a device constant (see `npe devices NAME`)",
        **many,
    )
    group.add_argument(
        "--config",
        type=setting(options.list_of(float) if swept else float),
        metavar="KEY=VALUE" + ",..." * swept,
        help="change a matmul's program config, such as in0_block_w=4",
        **many,
    )
    group = parser.add_argument_group("which transfers or tensors change (default: all)")
    many["action"] = "extend"
    group.add_argument(
        "--core", type=cores, metavar="X,Y[:X,Y]", help="a tile or a rectangle", **many
    )
    group.add_argument("--proc", type=options.list_of(str), metavar="NAME,...", **many)
    group.add_argument("--zone", action="append", default=[], metavar="NAME")
    group.add_argument(
        "--type",
        type=options.list_of(str),
        metavar="TYPE,...",
        help="read, write, multicast or send",
        **many,
    )
    group.add_argument(
        "--tensor", type=options.list_of(str), metavar="N|out,...", help="of a ttnn op", **many
    )
    group.add_argument("--bank", type=options.list_of(int), metavar="N,...", help="of DRAM", **many)


def fixed_fields(arguments: argparse.Namespace) -> dict[str, Any]:
    """The fields of a change that are never swept."""
    plurals = {
        f"{name}s": getattr(arguments, name)
        for name in ("core", "proc", "zone", "type", "bank", "move", "tensor")
    }
    return plurals | {name: getattr(arguments, name) for name in SWITCHES}


def given_values(arguments: argparse.Namespace) -> dict[str, Any]:
    return {name: value for name in VALUES if (value := getattr(arguments, name)) is not None}


def change_of(arguments: argparse.Namespace) -> npe.Change:
    fields = fixed_fields(arguments) | given_values(arguments)
    return npe.Change(**fields, constants=dict(arguments.set), config=dict(arguments.config))


def parse_flags(flags: Sequence[str]) -> npe.Change:
    """The change that `npe whatif` makes of these."""
    parser = argparse.ArgumentParser()
    add_arguments(parser, swept=False)
    return change_of(parser.parse_args(flags))


def read_changes(path: str) -> list[npe.Change]:
    try:
        document = json.loads(read_text(path))
        if document["schema_version"] > CHANGES_VERSION:
            raise npe.InputError(f"{path} was written by a newer libnpe; upgrade to open it")
        listed = list(document["changes"])
    except (ValueError, KeyError, TypeError, RecursionError) as error:
        raise npe.InputError(
            f"{path}: not a list of changes as `npe optimize --json` writes it, "
            f'{{"schema_version": 1, "changes": [...]}} ({error})'
        ) from None
    return [npe.Change.from_dict(fields) for fields in listed] or [npe.Change()]
