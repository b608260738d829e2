#!/bin/bash
# Builds a wheel for Python 3.12 and later into build/dist, with the libraries
# that it needs inside. PYTHON names the interpreter to build it with.
set -euo pipefail
source "$(dirname "$0")/common.sh"

has_stable_abi() { "$1" -c 'import sys; sys.exit(sys.version_info < (3, 12))' 2>/dev/null; }

find_python() {
  local python conda=$root/build/conda-python
  for python in "$venv/bin/python" python3 python3.{12..15} "$conda/bin/python"; do
    has_stable_abi "$python" && echo "$python" && return
  done
  command -v micromamba >/dev/null || return 0
  conda_environment "$conda" python=3.13
  echo "$conda/bin/python"
}

PYTHON=${PYTHON:-$(find_python)}
if ! has_stable_abi "$PYTHON"; then
  echo "The wheel needs Python 3.12 or later: set PYTHON to one, or install" \
    "micromamba to have one fetched. For 3.11, use \`pip install .\`." >&2
  exit 1
fi
set_up_python
build lithe-python

# pip builds in build/ as well, so it compiles nothing again. Its settings must
# not stay there.
work=$(mktemp -d)
cp "$root/build/CMakeCache.txt" "$work"
trap 'cp "$work/CMakeCache.txt" "$root/build"; rm -rf "$work" "$root/build/.skbuild-info.json"' EXIT
"$venv/bin/python" -m pip wheel --quiet --no-deps --no-build-isolation --wheel-dir "$work" \
  --config-settings=build-dir=build --config-settings=cmake.args=--preset=release "$root"

# MPI must be the one that the machine's mpirun belongs to.
rm -rf "$root/build/dist"
PATH=$venv/bin:$PATH auditwheel repair --exclude 'libmpi.so*' \
  --wheel-dir "$root/build/dist" "$work"/*.whl >&2
ls "$root"/build/dist/*.whl
