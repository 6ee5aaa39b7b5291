"""Fit a device's constants to measurements, and write its config."""

import argparse
from pathlib import Path

import npe
from npe.files import write_file

from . import options, validate
from .terminal import print_table, progress, say

EXAMPLES = """
  npe calibrate my_measurements --device P150 --out my_card.json
  npe calibrate data --device wormhole_b0 --holdout
  npe calibrate data/fabric --device T3K --out my_t3k.json"""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    validate.add_data(parser)
    parser.add_argument(
        "--device", required=True, metavar="NAME|FILE", help="the config to start from"
    )
    goal = parser.add_mutually_exclusive_group(required=True)
    goal.add_argument("--out", metavar="FILE", help="write the fitted config here")
    goal.add_argument(
        "--holdout",
        action="store_true",
        help="instead, fit from neutral values on part of the measurements, and score the rest",
    )
    parser.add_argument(
        "--kernel-costs-out",
        metavar="FILE",
        help="the fitted costs (default: OUT as .kernels.json)",
    )
    parser.add_argument(
        "--stride", type=options.positive, default=1, metavar="N", help="fit on every N-th row only"
    )
    parser.add_argument(
        "--rounds",
        type=options.positive,
        default=6,
        metavar="N",
        help="the most rounds of fitting (default: 6)",
    )
    options.add_jobs(parser)


def run(arguments: argparse.Namespace) -> int:
    with progress("simulations", total=None) as on_progress:
        calibrator = npe.Calibrator(
            options.data_folder(arguments.data),
            arguments.device,
            kernel_costs=arguments.kernel_costs,
            stride=arguments.stride,
            rounds=arguments.rounds,
            jobs=arguments.jobs,
            on_progress=on_progress,
        )
        halves = calibrator.hold_out() if arguments.holdout else []
        fit = None if arguments.holdout else calibrator.fit()
    if fit is None:
        say("Median error, in percent, on measurements that the fit did not see.")
        say()
        print_table(["Scored", "Cases", "The device as it is", "Fitted on the rest"], halves)
        return 0

    costs_file = arguments.kernel_costs_out or Path(arguments.out).with_suffix(".kernels.json")
    write_file(arguments.out, fit.config_text)
    write_file(costs_file, fit.kernel_costs_text)
    print_table(
        ["Constant", "Before", "Fitted"], [(n, f"{a:g}", f"{b:g}") for n, a, b in fit.changes]
    )
    say()
    say(f"Wrote {arguments.out} and {costs_file}. Score them with:")
    say(f"npe validate DATA --device {arguments.out} --kernel-costs {costs_file}", indent=2)
    return 0
