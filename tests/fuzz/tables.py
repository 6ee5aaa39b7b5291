"""An Atheris target for the reader of traffic matrices. Only npe's own errors may come out."""

import contextlib
import random
import re
import sys
import tempfile
from pathlib import Path

import atheris
import npe
from npe._synthetic.traffic_matrix import read_matrix


def use_matrix(file):
    matrix = read_matrix(file)
    assert all(len(row) == len(matrix) and min(row) >= 0 for row in matrix)


def mutate(data, most_bytes, seed):
    """Mostly within one value, since damage to the table's frame ends the reading at once."""
    chance = random.Random(seed)
    values = list(re.finditer(rb"[\w.-]+", data))
    values = [one for one in values if one.start() > data.find(b"\n")]
    if not values or chance.random() < 0.2:
        return atheris.Mutate(data, most_bytes)
    value = chance.choice(values)
    others = [b"", b"0", b"1", b"33", b"-1", b"1e300", b"9" * 30, chance.choice(values)[0]]
    new = chance.choice([*others, atheris.Mutate(value[0], len(value[0]) + 8)])
    return (data[: value.start()] + new + data[value.end() :])[:most_bytes]


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder) / "input.csv"

        def fuzz(data):
            file.write_bytes(data)
            with contextlib.suppress(npe.Error):
                use_matrix(file)

        atheris.instrument_all()
        atheris.Setup(sys.argv, fuzz, custom_mutator=mutate)
        atheris.Fuzz()
