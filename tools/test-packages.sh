#!/bin/bash
# Makes the Debian packages, unpacks them away from /usr, and builds and tests a
# copy of examples/consumer against them with the system's default compiler.
# With --git, the copy fetches and builds the committed Lithe instead.
set -euo pipefail
source "$(dirname "$0")/common.sh"

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
if [[ ${1:-} == --git ]]; then
  lithe=(-DLITHE_GIT_URL="file://$root" -DLITHE_GIT_TAG="$(git -C "$root" rev-parse HEAD)")
else
  build
  cpack --config "$root/build/CPackConfig.cmake" -B "$work"
  for package in "$work"/*.deb; do dpkg-deb -x "$package" "$work/root"; done
  lithe=(-DCMAKE_PREFIX_PATH="$work/root/usr")
fi
cp -r "$root/examples/consumer" "$work"
cmake -S "$work/consumer" -B "$work/build" -G Ninja --log-level=WARNING "${lithe[@]}"
cmake --build "$work/build" --parallel "$(nproc)"
ctest --test-dir "$work/build" --output-on-failure --no-tests=error
