"""List the built-in devices, or print one's config as a start for your own."""

import argparse
import json

import npe

from .terminal import print_table

EXAMPLES = """
  npe devices
  npe devices P150 > my_card.json"""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("device", nargs="?", metavar="NAME|FILE", help="print this device's config")


def run(arguments: argparse.Namespace) -> int:
    if arguments.device:
        print(npe.config_text(json.loads(npe.Device(arguments.device).config)), end="")
        return 0
    print_table(
        ["Device", "Architecture", "Chips", "Workers", "DRAM banks"],
        [
            (card.name, card.arch, card.chips, f"{len(card.columns)}x{len(card.rows)}", card.banks)
            for card in map(npe.Device, npe.devices())
        ],
    )
    return 0
