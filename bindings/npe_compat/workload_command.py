"""The `tt_npe.py` command."""

import argparse

from npe_cli.terminal import note

from .api import Config, Failure, InitAPI
from .workload import createWorkloadFromJSON


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        description="Simulate one workload or trace, with tt-npe's flags."
    )
    add = parser.add_argument
    add("-w", "--workload", default="", dest="workload_json_filepath", metavar="FILE")
    add("-t", "--workload-is-noc-trace", action="store_true")
    add("-d", "--device", default="wormhole_b0", dest="device_name", metavar="NAME")
    add("-c", "--cycles-per-timestep", type=int, default=32, metavar="N")
    add("--cong-model", choices=["fast", "none"], default="fast", dest="congestion_model_name")
    add("--no-injection-rate-inference", action="store_false", dest="infer_injection_rate_from_src")
    add("-e", "--emit-timeline-file", action="store_true")
    add(
        "--timeline-json-filepath",
        default="npe_timeline.json",
        dest="timeline_filepath",
        metavar="FILE",
    )
    add("--compress-timeline-output-file", action="store_true")
    add("--use-legacy-timeline-format", action="store_true")
    add("--timeline-demand-in-bytes", action="store_true", default=argparse.SUPPRESS)
    add("--scale-workload-schedule", type=float, default=0.0, metavar="FACTOR")
    add("--topology-json", default="", metavar="FILE")
    add("-v", "--verbose", type=int, nargs="?", const=1, default=0, dest="_verbosity", metavar="N")
    return parser


def main() -> int:
    config = Config(**vars(_parser().parse_args()))
    if not config.workload_json_filepath:
        note("error: name a workload with -w")
        return 1
    api = InitAPI(config)
    workload = (
        None
        if api is None
        else createWorkloadFromJSON(config.workload_json_filepath, config.device_name)
    )
    if api is None or workload is None:
        return 1
    result = api.runNPE(workload)
    if isinstance(result, Failure):
        note(f"error: {result}")  # tt-npe's status is 0 here, and scripts rely on it.
    else:
        print(result, end="")
    return 0
