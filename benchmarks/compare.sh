#!/bin/bash
# Builds the benchmark, sets up the peers and runs everything side by side.
# Arguments pass to peers/compare.py: see --help.
set -euo pipefail
source "$(dirname "$0")/../tools/common.sh"

build lithe-benchmark product_sweep
environments=${LITHE_PEERS:-$root/build/peers}
[[ -x $environments/torch/bin/python ]] ||
  "$root/benchmarks/peers/setup.sh" "$environments"
exec "$environments/jax/bin/python" -B "$root/benchmarks/peers/compare.py" \
  --envs "$environments" --bin "$root/build/bin" --out "$root/docs" "$@"
