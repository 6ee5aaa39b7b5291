#!/bin/sh
# Fuzzes readers: tools/fuzz.sh [SECONDS [READER...]]
# The C++ ones run under ASan and UBSan, and need Clang 16 or newer with its runtime; CXX names it.
# All need tools/setup.sh --dev.
set -eu
cd "$(dirname "$0")/.."
seconds=${1:-300}
[ $# -gt 1 ] && shift || set -- trace topology config program op log printed report matrix
corpus=build/fuzz/corpus
.venv/bin/python tests/fuzz/seeds.py $corpus
for reader in "$@"; do
  case $reader in
    matrix)
      .venv/bin/pip install -q atheris
      target=".venv/bin/python tests/fuzz/tables.py"
      ;;
    *)
      cmake -S . -B build/fuzz -G Ninja --log-level=WARNING -DCMAKE_CXX_COMPILER="${CXX:-clang++}" \
        -DCMAKE_BUILD_TYPE=Sanitized -DCMAKE_CXX_FLAGS='-O1 -g1' -DNPE_SANITIZE=ON -DNPE_BUILD_FUZZER=ON
      cmake --build build/fuzz --parallel "$(nproc)" -- --quiet
      target=build/fuzz/npe_fuzz
      ;;
  esac
  NPE_FUZZ=$reader NPE_FUZZ_TRACE=$corpus/run/trace.json $target "$corpus/$reader" \
    -dict=$corpus/words -max_total_time="$seconds" -timeout=60 -rss_limit_mb=4096 -max_len=16384 \
    -print_funcs=0 -artifact_prefix="build/fuzz/$reader-"
done
