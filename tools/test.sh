#!/bin/bash
# Installs what is missing, builds everything and runs the GoogleTest and lit
# suites. Arguments pass to ctest.
set -euo pipefail
source "$(dirname "$0")/common.sh"

build
exec ctest --test-dir "$root/build" --output-on-failure --no-tests=error \
  --parallel "$(nproc)" "$@"
