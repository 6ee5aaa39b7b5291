#!/bin/sh
# Sets libnpe up, and runs every test and every check of the code.
set -eu
cd "$(dirname "$0")/.."
# This one mostly waits for downloads.
tools/setup-ttnn.sh &
ttnn_setup=$!
tools/setup.sh --dev
wait "$ttnn_setup"
PATH=$PWD/.venv/bin:$PATH
jobs=$(nproc)
cpp_files() { find libnpe bindings tests benchmarks examples -name "$1"; }
step() { printf '\n== %s\n' "$1"; }

step "Format and lint"
clang-format --dry-run --Werror $(cpp_files '*.[ch]pp')
ruff format --check .
ruff check .
mypy

step "Python tests"
# This build takes only the time that the tests leave idle.
cmake -S . -B build/sanitized -G Ninja --log-level=WARNING -DCMAKE_BUILD_TYPE=Sanitized \
  -DNPE_SANITIZE=ON -DNPE_BUILD_TESTS=ON -DCMAKE_COMPILE_WARNING_AS_ERROR=ON
nice -n 19 ninja -C build/sanitized -j "$jobs" --quiet &
sanitized_build=$!
pytest -q --numprocesses "$jobs" || { kill "$sanitized_build" 2>/dev/null; exit 1; }

step "C++ tests, under AddressSanitizer and UBSan"
wait "$sanitized_build"
build/sanitized/tests/cpp/npe_tests &
cpp_tests=$!

step "Installs and clang-tidy"
tests/install.sh &
installs=$!
# Each folder's files are checked as the one unit in which they are compiled.
cmake -S . -B build/tidy -G Ninja --log-level=WARNING -DNPE_BUILD_TESTS=ON \
  -DNPE_BUILD_BENCHMARKS=ON -DNPE_BUILD_FUZZER=ON -DNPE_BUILD_PYTHON=ON \
  -DPython_EXECUTABLE="$PWD/.venv/bin/python" -Dpybind11_DIR="$(python -m pybind11 --cmakedir)"
run-clang-tidy.py -quiet -hide-progress -j "$jobs" -p build/tidy -source-filter '(?!.*/embedded_).*'
clang-tidy --quiet examples/cpp/*.cpp -- -std=c++20 -Ilibnpe/include
wait "$cpp_tests"
wait "$installs"
step "All passed"
