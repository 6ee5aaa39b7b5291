#!/bin/sh
# Gets real ttnn, with PyTorch, into build/ttnn. Tests run it on a mock device.
set -eu
cd "$(dirname "$0")/.."
home=$PWD/build/ttnn
[ ! -e "$home/.ready" ] || exit 0
rm -rf "$home"

# conda-forge comes first, since PyPI's PyTorch brings gigabytes of CUDA with it.
if command -v micromamba >/dev/null; then
  micromamba create -q -y -p "$home" -c conda-forge --override-channels \
    python=3.12 pip pytorch-cpu 'numpy<2' pytest
elif command -v python3.12 >/dev/null; then
  python3.12 -m venv "$home"
  "$home/bin/pip" install -q torch 'numpy<2' pytest
else
  echo "ttnn needs python3.12 or micromamba on the path. Without it, its tests are skipped." >&2
  [ -z "${NPE_REQUIRE_TTNN:-}" ]
  exit
fi
"$home/bin/python" -m pip install -q ttnn==0.81.1
touch "$home/.ready"
