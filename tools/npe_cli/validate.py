"""Score the model against silicon measurements and real traces."""

import argparse
from dataclasses import asdict

import npe
from npe.files import to_json, write_csv

from . import options
from .terminal import note, print_table, progress, say

EXAMPLES = """
  npe validate data --plot accuracy.png
  npe validate data --rows quick --json -
  npe validate my_measurements --device my_card.json --kernel-costs my_card.kernels.json"""


def add_data(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "data",
        metavar="DATA",
        nargs="?",
        help="a folder of silicon tables and traces (default: $NPE_DATA, else ../shared/data)",
    )
    parser.add_argument(
        "--kernel-costs", metavar="FILE", help="kernel costs that `npe calibrate` wrote"
    )


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_data(parser)
    options.add_engine(parser, "each measurement's own chip")
    parser.add_argument(
        "--rows",
        choices=["quick", "small", "standard", "all"],
        default="standard",
        help="which microbenchmark rows to score. small: all under 100,000 flits; quick: every "
        "11th of those; standard: small, and every 7th of up to 2,000,000 flits, or all if few",
    )
    options.add_json(parser)
    parser.add_argument("--csv", metavar="FILE", help="each case's measured and predicted cycles")
    parser.add_argument("--plot", metavar="FILE", help="plot predicted against measured cycles")


def run(arguments: argparse.Namespace) -> int:
    data = options.data_folder(arguments.data)
    with progress("validating") as on_progress:
        validation = npe.validate(
            data,
            device=arguments.device,
            kernel_costs=arguments.kernel_costs,
            model=arguments.model,
            rows=arguments.rows,
            jobs=arguments.jobs,
            on_progress=on_progress,
        )
    scores, groups = validation.scores, validation.summaries
    if not scores:
        reasons = "".join(f"; {text}" for text in validation.notes)
        raise npe.InputError(f"nothing in {data} could be scored{reasons}")
    if arguments.json:
        document = {"schema_version": 1, "groups": [asdict(group) for group in groups]}
        options.write_text(arguments.json, to_json(document, indent=1) + "\n")
    if arguments.csv:
        write_csv(arguments.csv, (asdict(s) | {"error_pct": s.error_pct} for s in scores))
    if arguments.plot:
        from npe_report.plots import accuracy_figure, save_figure

        save_figure(accuracy_figure(scores), arguments.plot)
    if arguments.json != "-":
        say(
            "Errors are absolute, in percent. Bias is the signed median, and Finish is the mean "
            "error of each processor's end time."
        )
        for source, chip in dict.fromkeys((group.source, group.chip) for group in groups):
            say()
            print_table(
                [f"{chip}, {source}", "Cases", "Mean", "Median", "p90", "Worst", "Bias", "Finish"],
                [
                    (
                        *(
                            g.family.removeprefix("Noc Estimator - "),
                            g.count,
                            g.mean_pct,
                            g.median_pct,
                        ),
                        *(g.p90_pct, g.worst_pct, g.bias_pct, g.finish_error_pct),
                    )
                    for g in groups
                    if (g.source, g.chip) == (source, chip)
                ],
            )
    for text in validation.notes:
        note(f"note: {text}")
    return 0
