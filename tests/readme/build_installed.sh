#!/bin/bash
# build_installed.sh BUILD PROJECT: installs the Lithe in BUILD, builds the
# tutorial's PROJECT against it with the default compiler, and checks its output.
set -euo pipefail

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"
cmake --install "$1" --prefix "$work/lithe" >/dev/null
cmake -S "$2" -B build -G Ninja -DCMAKE_PREFIX_PATH="$work/lithe"
cmake --build build
build/tutorial | diff - "$2/output.txt"
