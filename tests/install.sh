#!/bin/sh
# Uses libnpe from outside the checkout: as a wheel in a new environment, and as a CMake package.
# tools/test.sh calls it, after the builds that it reuses.
set -eu
root=$(cd "$(dirname "$0")/.." && pwd)
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"

SKBUILD_BUILD_DIR=$root/build/release "$root/.venv/bin/pip" wheel -q --no-build-isolation --no-deps "$root"
python3 -m venv environment
environment/bin/pip install -q --no-compile libnpe-*.whl
environment/bin/python "$root/examples/matmul.py" run/.logs
environment/bin/npe analyze run --html report.html | grep 'Critical path'
environment/bin/npe analyze "$root/tests/python/stored/ops_perf_results.csv" | grep 'Unary relu.* dram'
environment/bin/npe plan "$root/examples/mlp.graph.json" --no-cache --json plan.json | grep 'The plan takes'
ttnn_python=${NPE_TTNN_PYTHON:-$root/build/ttnn/bin/python}
if [ -x "$ttnn_python" ]; then
  environment/bin/npe predict --plan plan.json --findings 0 --no-cache -- "$ttnn_python" \
    "$root/examples/mlp.py" 2>/dev/null | grep 'The run takes'
fi
environment/bin/npe_analyze_noc_trace_dir.py run/.logs | grep Matmul
if ldd environment/lib/*/site-packages/npe/_core*.so | grep -E 'libcsv|simdjson|fmt|yaml|zstd' |
  grep -v site-packages; then
  echo "the wheel needs these libraries, but should carry them" >&2
  exit 1
fi

cmake --install "$root/build/sanitized" --prefix prefix >/dev/null
cmake -S "$root/examples/cpp" -B example --log-level=WARNING -DCMAKE_PREFIX_PATH="$scratch/prefix" \
  -DCMAKE_CXX_FLAGS=-fsanitize=address,undefined
cmake --build example >/dev/null
example/bottlenecks run >found.txt
grep '^program: .* bound by dram' found.txt
grep '^half the bytes: 1.9' found.txt
grep '^Matmul: ' found.txt
example/longest_ops "$root/tests/python/stored/ops_perf_results.csv" | grep ' us .* Unary relu'
example/traffic | grep '^4 in flight: 2[0-9][0-9] bytes'

if cmake -S "$root" -B lacking -DCMAKE_DISABLE_FIND_PACKAGE_simdjson=ON >lacking.txt 2>&1; then
  echo "the build should have missed simdjson" >&2
  exit 1
fi
grep 'apt-get install .*libsimdjson-dev' lacking.txt
