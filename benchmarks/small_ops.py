"""What many small ttnn ops cost to make and lower, to simulate, and to summarise, on one thread."""

import argparse
import random
import time
from collections import defaultdict

import npe
from inputs import random_op


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--ops", type=int, default=2000)
    chance = random.Random(0)
    seconds: dict[str, float] = defaultdict(float)
    for _ in range(parser.parse_args().ops):
        times = [time.process_time()]
        program = random_op(chance).freeze()
        times.append(time.process_time())
        run = npe.simulate(program, keep_details=False, jobs=1)
        times.append(time.process_time())
        run.statistics(keep_transfers=False, most_links=10, jobs=1)
        times.append(time.process_time())
        for index, stage in enumerate(("making and lowering", "simulating", "summarising")):
            seconds[stage] += times[index + 1] - times[index]
    for stage, spent in seconds.items():
        print(f"{stage:20}{spent:6.2f} s")
    ratio = sum(seconds.values()) / seconds["simulating"] - 1
    print(f"The rest costs {ratio:.2f} times as much as simulating.")


if __name__ == "__main__":
    main()
