#!/bin/sh
# Fuzzes readers under ASan and UBSan: tools/fuzz.sh [SECONDS [trace|topology|config|program]...]
# Needs tools/setup.sh, and Clang 16 or newer with its runtime. CXX names it.
set -eu
cd "$(dirname "$0")/.."
seconds=${1:-600}
[ $# -gt 1 ] && shift || set -- trace topology config program
cmake -S . -B build/fuzz -G Ninja --log-level=WARNING -DCMAKE_CXX_COMPILER="${CXX:-clang++}" \
  -DCMAKE_BUILD_TYPE=Sanitized -DCMAKE_CXX_FLAGS='-O1 -g1' -DNPE_SANITIZE=ON -DNPE_BUILD_FUZZER=ON
cmake --build build/fuzz --parallel "$(nproc)" -- --quiet
.venv/bin/python tests/fuzz/seeds.py build/fuzz/corpus
for reader in "$@"; do
  NPE_FUZZ=$reader build/fuzz/npe_fuzz "build/fuzz/corpus/$reader" -dict=build/fuzz/corpus/words \
    -max_total_time="$seconds" -timeout=60 -rss_limit_mb=4096 -max_len=16384 -print_funcs=0 \
    -artifact_prefix="build/fuzz/$reader-"
done
