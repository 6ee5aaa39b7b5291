#!/bin/sh
# Sets libnpe up, predicts a small model and one matmul, and analyses a synthetic trace.
set -eu
cd "$(dirname "$0")/.."
tools/setup.sh
mkdir -p build

printf '\n== examples/mlp.py, from the graph that npe predict saved of it\n'
.venv/bin/npe analyze examples/mlp.graph.json

printf '\n== A ttnn matmul, predicted from its call\n'
.venv/bin/python examples/ttnn_matmul.py build/matmul.json >/dev/null
.venv/bin/npe analyze build/matmul.json

printf '\n== The synthetic trace of a hand-written matmul\n'
.venv/bin/python examples/matmul.py build/sample/.logs >/dev/null
.venv/bin/npe analyze build/sample

printf '\nNext, read docs/tutorial-model.md. It explains this output, and makes the model faster.\n'
