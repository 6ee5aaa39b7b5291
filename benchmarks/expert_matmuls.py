"""The tuner, from plain tensors, against the matmul configs that experts chose for real layers.

benchmarks/expert_matmuls.py LAYERS
"""

import argparse
import json
from pathlib import Path
from typing import Any

import npe


def plain(call: dict[str, Any]) -> dict[str, Any]:
    """Interleaved in DRAM and without a config, at the same precision."""
    kept = {key: value for key, value in call.items() if not key.startswith(("config", "fuses_"))}
    inputs = [tensor | {"memory": {"buffer": "dram"}} for tensor in call["inputs"]]
    return kept | {"inputs": inputs, "output": call["output"] | {"memory": {"buffer": "dram"}}}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("layers", type=Path)
    ratios = {}
    for file in sorted(parser.parse_args().layers.glob("*.csv")):
        for op in filter(None, (one.op for one in npe.OpSet(file, position=0).ops)):
            if "matmul" not in op.function or json.dumps(call := op.to_dict()) in ratios:
                continue
            best = npe.Op(plain(call), device=op.target).tune(listed=1)[0]
            expert_us = op.estimate().time_ns / 1000
            ratios[json.dumps(call)] = ratio = best.result.predicted_us / expert_us
            kinds = f"{call['config']['kind']} {expert_us:,.1f} us, {best.op['config']['kind']}"
            print(f"{file.stem} {op!r}: {kinds} {ratio:.3f} of it", flush=True)
    print(f"{len(ratios)} matmuls; at worst {max(ratios.values()):.3f} of the layer's own time")


if __name__ == "__main__":
    main()
