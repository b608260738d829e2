#!/bin/bash
# Builds Lithe, sets up the peers, times them side by side and rewrites the
# tables of docs/reference/performance.md.
#
#   compare.sh                     all three suites
#   compare.sh zoo|others|small    one; further arguments are its own: see --help
set -euo pipefail
source "$(dirname "$0")/../tools/common.sh"

export PYTHONDONTWRITEBYTECODE=1 PYTHONPATH=$root/benchmarks
places=(--bin "$root/build/bin" --out "$root/docs/reference")

compare_models() {
  use_new_python
  build lithe-python product_sweep
  set_up_torch
  PYTHONPATH+=:$root/build/python "$torch_python" \
    "$root/benchmarks/models/side_by_side.py" "$1" "${places[@]}" "${@:2}"
}

compare_small() {
  build lithe-benchmark product_sweep
  local environments=${LITHE_PEERS:-$root/build/peers}
  [[ -x $environments/torch/bin/python ]] ||
    "$root/benchmarks/peers/setup.sh" "$environments"
  "$environments/jax/bin/python" "$root/benchmarks/peers/compare.py" \
    --envs "$environments" "${places[@]}" "$@"
}

case ${1:-all} in
  zoo | others) compare_models "$@" ;;
  small) compare_small "${@:2}" ;;
  all)
    # One suite's fault should not cost the others' tables.
    status=0
    for suite in zoo others small; do "$0" "$suite" || status=$?; done
    exit "$status"
    ;;
  *) echo "There is no suite \"$1\". The suites are: zoo others small" >&2 && exit 2 ;;
esac
