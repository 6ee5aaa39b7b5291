#!/bin/sh
# Installs what libnpe needs and builds it into .venv. With --dev, also the test tools.
set -eu
cd "$(dirname "$0")/.."

packages=$(cat tools/apt-packages.txt)
target=.
if [ "${1:-}" = --dev ]; then
  packages="$packages catch2 ccache"
  # Ubuntu has Chromium only as a snap; there the browser tests say so and skip.
  if grep -q '^ID=debian' /etc/os-release; then packages="$packages chromium"; fi
  target='.[dev]'
fi

missing=
for package in $packages; do
  dpkg-query -W -f '${Status}' "$package" 2>/dev/null | grep -q 'ok installed' ||
    missing="$missing $package"
done
if [ -n "$missing" ]; then
  sudo=
  [ "$(id -u)" = 0 ] || sudo=sudo
  $sudo apt-get update -qq
  $sudo env DEBIAN_FRONTEND=noninteractive apt-get install -qq -y --no-install-recommends $missing
fi

[ -x .venv/bin/pip ] || python3 -m venv .venv
.venv/bin/pip install -q scikit-build-core pybind11
echo "Building libnpe. The first time takes a few minutes." >&2
SKBUILD_BUILD_DIR=build/release .venv/bin/pip install -q --no-build-isolation --editable "$target"
.venv/bin/python -m compileall -q bindings tools
