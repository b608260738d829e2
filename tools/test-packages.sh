#!/bin/bash
# Makes the Debian packages, unpacks them away from /usr, checks the manual's
# links, and builds and tests a copy of examples/consumer against them with the
# system's default compiler.
# With --git, the copy fetches and builds the committed Lithe instead.
set -euo pipefail
source "$(dirname "$0")/common.sh"

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

# Fails if a page under the folder links to a file that is not there.
check_links() {
  local page target
  grep -rHoP --include='*.md' '\]\(\K(?![a-z]+://)[\w./-]+(?=[#)])' "$1" |
    while IFS=: read -r page target; do
      [[ -e $(dirname "$page")/$target ]] && continue
      echo "$page links to $target, which is not installed." >&2
      exit 1
    done
}

if [[ ${1:-} == --git ]]; then
  lithe=(-DLITHE_GIT_URL="file://$root" -DLITHE_GIT_TAG="$(git -C "$root" rev-parse HEAD)")
else
  "$root/tools/debian-packages.sh"
  # apt must find every stated dependency, at its version.
  apt-get install --simulate -qq --no-install-recommends "$root"/build/debian/*.deb
  for package in "$root"/build/debian/*.deb; do dpkg-deb -x "$package" "$work/root"; done
  check_links "$work/root/usr/share/doc/lithe"
  lithe=(-DCMAKE_PREFIX_PATH="$work/root/usr")
fi
cp -r "$root/examples/consumer" "$work"
cmake -S "$work/consumer" -B "$work/build" -G Ninja --log-level=WARNING "${lithe[@]}"
cmake --build "$work/build" --parallel "$(nproc)"
ctest --test-dir "$work/build" --output-on-failure --no-tests=error
