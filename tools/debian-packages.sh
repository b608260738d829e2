#!/bin/bash
# Installs what is missing, and builds Lithe's Debian packages into build/debian.
set -euo pipefail
source "$(dirname "$0")/common.sh"

build lithe lithe_training lithe_mpi lithe_abseil_stand_ins
rm -rf "$root/build/debian"
cpack --config "$root/build/CPackConfig.cmake" -B "$root/build/debian" >&2
ls "$root"/build/debian/*.deb
