"""How much longer a long ttnn script takes under `npe predict` than on the bare mock."""

import argparse
import os
import sys
import tempfile
from pathlib import Path

from npe.recording import mock_environment
from tables import show
from timing import Command, alternate

SCRIPT = """
import torch, ttnn
device = ttnn.open_device(device_id=0)
def tensor(*shape):
    values = torch.randn(shape)
    return ttnn.from_torch(values, dtype=ttnn.bfloat16, layout=ttnn.TILE_LAYOUT, device=device)
x, up, down = tensor(128, 512), tensor(512, 1024), tensor(1024, 512)
for _ in range(2000):
    x = x + ttnn.gelu(ttnn.layer_norm(x) @ up) @ down
ttnn.close_device(device)
"""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("python", help="one that has ttnn and torch")
    python = parser.parse_args().python
    npe = Path(sys.executable).parent / "npe"
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (script := folder / "model.py").write_text(SCRIPT)
        changed = mock_environment(folder, "N150").items() - os.environ.items()
        # Like a prediction, each bare run starts without compiled kernels.
        fresh = ["sh", "-c", 'rm -rf "$TT_METAL_CACHE"; exec "$@"', "sh"]
        commands: list[Command] = [
            ["env", *(f"{key}={value}" for key, value in changed), *fresh, python, script],
            [npe, "predict", "--findings", "0", "--", python, script],
        ]
        bare, whole = alternate(commands, 3)
    row: list[object] = [bare.seconds, whole.seconds, whole.seconds / bare.seconds]
    show("10,000 calls", ["Bare mock (s)", "npe predict (s)", "Ratio"], [row])


if __name__ == "__main__":
    main()
