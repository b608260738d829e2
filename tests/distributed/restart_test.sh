#!/bin/bash
# restart_test.sh JOB: whole jobs that repeat, lose a rank and resume.
set -euo pipefail

job=$1
launch=$(dirname "$0")/launch.sh
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

fail() {
  echo "FAILED: $1" >&2
  tail -n 20 "$scratch"/*.err >&2
  exit 1
}

# run NAME RANKS FOLDER [MISHAP]
run() {
  "$launch" "$2" "$job" "$scratch/$3" "${4:-none}" \
    >"$scratch/$1.out" 2>"$scratch/$1.err"
}

run whole 3 whole || fail "a job of three ranks"
run again 3 again || fail "the same job again"
[[ -s $scratch/whole.out ]] || fail "the job prints no weights"
cmp "$scratch/whole.out" "$scratch/again.out" || fail "two runs differ"
[[ $(grep -c '^epoch 1/' "$scratch/whole.err") == 1 ]] ||
  fail "progress must come from one rank"

if run killed 2 broken kill; then fail "a job that lost a rank exited with 0"; fi
run resumed 3 broken || fail "resuming with another number of ranks"
grep -q '^resumed from .* after step 4$' "$scratch/resumed.err" ||
  fail "the job did not resume from its last checkpoint"
paste "$scratch/whole.out" "$scratch/resumed.out" |
  awk 'NF != 2 || !(($1 - $2) ^ 2 < 1e-10) { exit 1 }' ||
  fail "the resumed job ends with other weights"

if run left 2 left leave; then fail "a job that a rank left exited with 0"; fi
grep -q 'rank 1 has left the job' "$scratch/left.err" ||
  fail "the rank that left is not named"
