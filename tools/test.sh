#!/bin/bash
# Installs what is missing, builds everything and runs the GoogleTest, lit
# and pytest suites. Arguments pass to ctest.
set -euo pipefail
source "$(dirname "$0")/common.sh"

set_up_python
build
exec ctest --test-dir "$root/build" --output-on-failure --no-tests=error \
  --parallel "$(nproc)" "$@"
