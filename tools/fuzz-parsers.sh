#!/bin/bash
# Builds the libFuzzer program of each file parser, and runs it for the given
# number of seconds, by default 600. A fault leaves its input in build-fuzzers/.
set -euo pipefail
source "$(dirname "$0")/common.sh"
cd "$root"

install_packages
install_missing libclang-rt-22-dev
cmake --preset fuzzers --log-level=WARNING
for seeds in tests/parsers/seeds/*; do
  name=${seeds##*/}
  cmake --build --preset fuzzers --parallel "$(nproc)" --target "fuzz-$name"
  mkdir -p "build-fuzzers/corpus/$name"
  "build-fuzzers/bin/fuzz-$name" -max_total_time="${1:-600}" \
    -artifact_prefix=build-fuzzers/ "build-fuzzers/corpus/$name" "$seeds"
done
