#!/bin/sh
# Sets libnpe up, writes the synthetic trace of a matmul, and analyses it.
set -eu
cd "$(dirname "$0")/.."
tools/setup.sh
.venv/bin/python examples/matmul.py build/sample/.logs >/dev/null
.venv/bin/npe analyze build/sample
