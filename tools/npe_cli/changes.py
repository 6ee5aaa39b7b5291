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
FIELDS = {field.name: field.metadata for field in dataclasses.fields(npe.Change)}
SELECTORS = ("cores", "chips", "procs", "zones", "types", "banks", "tensors")
SETTINGS = ("constants", "config")
VALUES = [name for name, flag in FIELDS.items() if flag["type"] and not flag["name"]]


def setting(value_type: Callable[[str], Any]) -> Callable[[str], tuple[str, Any]]:
    def key_and_value(text: str) -> tuple[str, Any]:
        key, value = text.split("=")
        return key.strip(), value_type(value)

    key_and_value.__name__ = "KEY=VALUE"  # As argparse names it in an error.
    return key_and_value


def add_arguments(parser: argparse.ArgumentParser, *, swept: bool) -> None:
    """With `swept`, each value may be a list."""
    changes = parser.add_argument_group(
        "changes" + " (every combination of the lists is run)" * swept
    )
    selection = parser.add_argument_group("which transfers or tensors change (default: all)")
    for name, flag in FIELDS.items():
        keywords: dict[str, Any] = {"type": flag["type"], "metavar": flag["metavar"]}
        if swept and name in VALUES:
            keywords = {
                "type": options.list_of(flag["type"]),
                "metavar": flag["metavar"] + ",...",
                "action": "extend",
            }
        elif swept and name in SETTINGS:
            keywords = {
                "type": setting(options.list_of(float)),
                "metavar": "KEY=VALUE,...",
                "action": "append",
            }
        elif flag["name"]:
            keywords["action"] = "extend"
        elif not flag["type"]:
            keywords = {"action": "store_true", "default": None}
        (selection if name in SELECTORS else changes).add_argument(
            f"--{flag['name'] or name.replace('_', '-')}",
            dest=f"change_{name}",
            help=flag["help"],
            **keywords,
        )
    if not swept:
        changes.add_argument(
            "--then",
            action=_Then,
            nargs=0,
            default=[],
            help="start another change, which is applied after the ones before it",
        )


def add_chip_arguments(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("another chip")
    for name in ("to_device", "constants"):
        flag = FIELDS[name]
        group.add_argument(
            f"--{flag['name'] or name.replace('_', '-')}",
            dest=f"change_{name}",
            action="extend" if flag["name"] else "store",
            **{key: flag[key] for key in ("help", "type", "metavar")},
        )


class _Then(argparse.Action):
    def __call__(self, *given: Any, **_: Any) -> None:
        arguments = given[1]
        arguments.then = [*arguments.then, change_of(arguments)]
        vars(arguments).update({f"change_{name}": None for name in FIELDS})


def given_fields(arguments: argparse.Namespace) -> dict[str, Any]:
    values = {name: getattr(arguments, f"change_{name}", None) for name in FIELDS}
    return {name: value for name, value in values.items() if value is not None}


def change_of(arguments: argparse.Namespace) -> npe.Change:
    fields = given_fields(arguments)
    for name in (*SETTINGS, "memories"):
        settings = fields.get(name, [])
        fields[name] = dict(settings)
        for key, value in settings:
            if fields[name][key] != value:
                raise npe.InputError(f"{key} is given two values; `npe sweep` tries several")
    return npe.Change(**fields)


def axes_of(settings: Sequence[tuple[str, list[Any]]]) -> dict[str, list[Any]]:
    """A key that is given twice takes the values of both."""
    axes: dict[str, list[Any]] = {}
    for key, values in settings:
        axes.setdefault(key, []).extend(values)
    return axes


def tuned_op(path: str) -> dict[str, Any] | None:
    """The op that `npe optimize` wrote such a file for, as an op file."""
    op = json.loads(read_text(path)).get("op")
    return op if isinstance(op, dict) else None


def read_changes(path: str) -> "list[npe.Change] | npe.Plan":
    try:
        document = json.loads(read_text(path))
        if document.get("format") == "npe-graph":
            raise npe.InputError(f"{path} is a graph; `npe plan {path} --json FILE` makes its plan")
        if document["schema_version"] > CHANGES_VERSION:
            raise npe.InputError(f"{path} was written by a newer libnpe; upgrade to open it")
        if document.get("format") == "npe-plan":
            return npe.Plan.from_dict(document)
        listed = list(document["changes"])
    except (ValueError, KeyError, AttributeError, TypeError, RecursionError) as error:
        raise npe.InputError(
            f"{path}: not a plan, nor a list of changes as `npe optimize --json` writes it, "
            f'{{"schema_version": 1, "changes": [...]}} ({error})'
        ) from None
    return [npe.Change.from_dict(fields) for fields in listed] or [npe.Change()]
