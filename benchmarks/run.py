"""Measures libnpe's speed and memory, as ratios within one run. See docs/performance.md."""

import argparse
import compileall
import json
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import inputs
import layers
from tables import show
from timing import Command, alternate

ROOT = Path(__file__).resolve().parents[1]
SCRIPTS = Path(sys.executable).parent
REAL = ("small", "model", "long")
INPUTS = (*REAL, "network", "layers")
SIDE_BY_SIDE = ("Input", "tt-npe (s)", "libnpe (s)", "Ratio", "tt-npe (MB)", "libnpe (MB)")
PARTS = (
    *("ratios", "speed", "many", "threads", "synthetic", "timelines", "stages"),
    *("costs", "scale"),
)


def npe(*words: str | Path, jobs: int = 2) -> Command:
    return [SCRIPTS / "npe", *words, "-j", str(jobs)]


class Bench:
    def __init__(self, arguments: argparse.Namespace) -> None:
        self.work: Path = arguments.work.absolute()
        self.rounds: int = arguments.rounds
        self.make_inputs: Path = arguments.make_inputs
        self.reference = shlex.split(arguments.tt_npe or "")
        self.before = shlex.split(arguments.before or "")
        self.inputs: list[str] = arguments.inputs

    def real(self, name: str, scale: float = 1) -> Path:
        root = self.work / f"scale-{scale:g}"
        if not (root / name).exists():
            options = ["--only", name, "--scale", str(scale)]
            subprocess.run(
                [sys.executable, self.make_inputs, root, *options], check=True, stdout=sys.stderr
            )
        return root / name

    def folders(self) -> list[Path]:
        made = {"network": inputs.network, "layers": layers.layers}
        return [made[name](self.work) if name in made else self.real(name) for name in self.inputs]

    def ours(self, path: Path, *flags: str | Path) -> Command:
        return npe("analyze", path, "--json", self.work / "out.json", *flags)

    def theirs(self, folder: Path, *flags: str) -> Command:
        """tt-npe writes into its input, so it gets links to the files."""
        if not self.reference:
            raise SystemExit("this part needs --tt-npe")
        copy = self.work / "tt-npe"
        shutil.rmtree(copy, ignore_errors=True)
        shutil.copytree(folder, copy, copy_function=lambda old, new: Path(new).hardlink_to(old))
        return [*self.reference, copy / ".logs", "-j", "2", *flags]

    def compare(self, title: str, folders: list[Path]) -> None:
        rows: list[list[object]] = []
        for folder in folders:
            layer: Command = [SCRIPTS / "npe_analyze_noc_trace_dir.py", folder / ".logs", "-j", "2"]
            theirs, ours, plain, compatible = alternate(
                [self.theirs(folder), self.ours(folder), npe("analyze", folder), layer], self.rounds
            )
            rows.append(
                [
                    *(folder.name, theirs.seconds, ours.seconds, theirs.seconds / ours.seconds),
                    *(theirs.megabytes, ours.megabytes, plain.seconds),
                    *(plain.seconds / ours.seconds, compatible.seconds / ours.seconds),
                ]
            )
        headers = [*SIDE_BY_SIDE, "With advice (s)", "Advice / JSON", "Layer / JSON"]
        show(title, headers, rows)

    def ratios(self) -> None:
        """Only `--json`, against whichever of tt-npe and an earlier libnpe is given."""
        rows: list[list[object]] = []
        for folder in self.folders():
            ours = self.ours(folder)
            others = {"tt-npe": self.theirs(folder)} if self.reference else {}
            others |= {"before": [*self.before, *ours[1:]]} if self.before else {}
            own, *costs = alternate([ours, *others.values()], self.rounds)
            rows += [
                [
                    *(folder.name, name, other.seconds, own.seconds, other.seconds / own.seconds),
                    *(other.megabytes, own.megabytes),
                ]
                for name, other in zip(others, costs, strict=True)
            ]
        headers = ["Input", "Against", "Its seconds", "Ours", "Ratio", "Its MB", "Ours"]
        show("Wall-clock ratios", headers, rows)

    def speed(self) -> None:
        self.compare("Against tt-npe", self.folders())

    def many(self) -> None:
        def commands(count: int) -> list[Command]:
            run, saved = inputs.four_core_ops(self.work, count), self.work / f"{count}.json"
            return [
                *(npe("analyze", run), npe("analyze", run, "--json", saved)),
                *(npe("diff", saved, saved), npe("diff", run, run)),
            ]

        costs = alternate([*commands(2000), *commands(20_000)], self.rounds)
        names = ("table", "--json", "diff of results", "diff of runs")
        rows: list[list[object]] = [
            [name, many.seconds, many.seconds / few.seconds, round(many.megabytes)]
            for name, few, many in zip(names, costs, costs[len(names) :], strict=False)
        ]
        show("20,000 four-core ops", ["Command", "Seconds", "Over 2,000 ops", "MB"], rows)

    def threads(self) -> None:
        """32 chips each pass on 31 shards of 1,024 packets."""
        words = shlex.split("bench all-gather --device GALAXY --bytes 4096 --count 1024 --json")
        files = [self.work / f"threads-{jobs}.json" for jobs in (1, 2)]
        one, two = alternate(
            [npe(*words, file, jobs=jobs) for jobs, file in enumerate(files, 1)], self.rounds
        )
        is_same = files[0].read_bytes() == files[1].read_bytes()
        show(
            "A 32-chip ring all-gather",
            ["One thread (s)", "Two (s)", "Ratio", "MB", "Identical"],
            [[one.seconds, two.seconds, one.seconds / two.seconds, two.megabytes, str(is_same)]],
        )

    def synthetic(self) -> None:
        self.compare(
            "Synthetic traces", [inputs.trace_folder(self.work, name) for name in inputs.TRACES]
        )

    def timelines(self) -> None:
        rows: list[list[object]] = []
        for folder in (self.real("small"), self.real("model", 0.1)):
            shutil.rmtree(self.work / "viz", ignore_errors=True)
            commands = [
                self.theirs(folder, "-e"),
                self.ours(folder, "--timeline", self.work / "viz"),
            ]
            theirs, ours = alternate(commands, self.rounds)
            sizes = [
                sum(
                    file.stat().st_size
                    for file in (self.work / out).glob("*.npeviz")
                    if "_split_" not in file.name
                )
                / 1e6
                for out in ("tt-npe/npe_viz", "viz")
            ]
            rows.append(
                [
                    folder.name,
                    theirs.seconds,
                    ours.seconds,
                    theirs.seconds / ours.seconds,
                    *sizes,
                    sizes[1] / sizes[0],
                ]
            )
        headers = [*SIDE_BY_SIDE, "Size ratio"]
        show("With timelines (model at scale 0.1); the sizes are of the files", headers, rows)

    def stages(self) -> None:
        build = ROOT / "build" / "release"
        for command in (
            ["-S", ROOT, "-B", build, "-DNPE_BUILD_BENCHMARKS=ON"],
            ["--build", build, "-t", "npe_stages"],
        ):
            subprocess.run(["cmake", *map(str, command)], check=True, stdout=subprocess.DEVNULL)
        folders = [
            *map(self.real, REAL),
            *(inputs.network(self.work), layers.layers(self.work)),
            *(inputs.trace_folder(self.work, name) for name in inputs.TRACES),
        ]
        rows: list[list[object]] = []
        for folder in folders:
            seconds = json.loads(subprocess.check_output([build / "npe_stages", folder]))
            rows.append(
                [
                    folder.name,
                    *(1000 * stage for stage in seconds.values()),
                    sum(seconds.values()) / seconds["floor"] - 1,
                ]
            )
        show("Milliseconds per stage, on one thread", ["Input", *seconds, "All / floor"], rows)

    def costs(self) -> None:
        pairs = {
            "1,000,000 idle cycles between transfers, against 1,000": (
                inputs.idle_gaps(10**6),
                inputs.idle_gaps(1000),
            ),
            "One busy chip of 32, against one alone": (
                inputs.one_busy_chip("GALAXY"),
                inputs.one_busy_chip("wormhole_b0"),
            ),
        }
        rows: list[list[object]] = []
        for case, programs in pairs.items():
            files = [
                inputs.program_file(self.work, f"case-{i}", program)
                for i, program in enumerate(programs)
            ]
            first, second = alternate([self.ours(file) for file in files], self.rounds)
            rows.append(
                [case, first.seconds, first.seconds / second.seconds, round(first.megabytes)]
            )
        show("What costs time", ["Case", "Seconds", "Ratio", "MB"], rows)

    def scale(self) -> None:
        rows: list[list[object]] = []
        for name in ("model", "long"):
            once, tenfold = alternate(
                [self.ours(self.real(name, scale)) for scale in (1, 10)], self.rounds
            )
            rows.append(
                [
                    name,
                    tenfold.seconds,
                    tenfold.seconds / once.seconds,
                    round(tenfold.megabytes),
                    tenfold.megabytes / once.megabytes,
                ]
            )
        show(
            "At ten times the length",
            ["Input", "Seconds", "Time growth", "MB", "Memory growth"],
            rows,
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--tt-npe", metavar="COMMAND", help="how to run tt-npe's own npe_analyze_noc_trace_dir.py"
    )
    parser.add_argument("--before", metavar="COMMAND", help="how to run an earlier build's npe")
    parser.add_argument(
        "--inputs", nargs="+", choices=INPUTS, default=INPUTS, help="for ratios and speed"
    )
    parser.add_argument(
        "--make-inputs",
        type=Path,
        default=ROOT.parent / "shared" / "bench" / "make_inputs.py",
        metavar="SCRIPT",
    )
    parser.add_argument(
        "--work", type=Path, default=ROOT / "build" / "benchmarks", metavar="DIR", help="needs 6 GB"
    )
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS)
    arguments = parser.parse_args()
    arguments.work.mkdir(parents=True, exist_ok=True)
    for folder in ("bindings", "tools"):  # As an install would; compiling takes time and memory.
        compileall.compile_dir(ROOT / folder, quiet=1)
    bench = Bench(arguments)
    for part in arguments.only:
        getattr(bench, part)()


if __name__ == "__main__":
    main()
