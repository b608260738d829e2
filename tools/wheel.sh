#!/bin/bash
# Builds a wheel into build/dist, with the libraries that it needs inside. It is
# for the Python that PYTHON names, or else that of build/venv, which starts as
# Debian's. One for 3.12 or later fits every version from 3.12 on.
set -euo pipefail
source "$(dirname "$0")/common.sh"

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
