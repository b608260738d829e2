# shellcheck shell=bash
# Sourced by demo.sh, test.sh and .ci/run.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)

# install_missing PACKAGE...: installs those that this machine lacks.
install_missing() {
  if ! command -v dpkg-query >/dev/null; then
    echo "This is not Debian, so nothing is installed. Needed: $*" >&2
    return
  fi
  local package missing=() sudo=()
  for package in "$@"; do
    dpkg-query -W -f='${Status}\n' "$package" 2>/dev/null |
      grep -q 'ok installed' || missing+=("$package")
  done
  ((${#missing[@]})) || return 0
  ((EUID == 0)) || sudo=(sudo)
  echo "Installing ${missing[*]}" >&2
  # One unreachable third-party source must not stop the install.
  "${sudo[@]}" apt-get update -qq >&2 || true
  "${sudo[@]}" env DEBIAN_FRONTEND=noninteractive \
    apt-get install -y -qq --no-install-recommends "${missing[@]}" >&2 || {
    echo "Could not install them. Debian 12 has LLVM 22 in bookworm-security," \
      "so apt's sources must list that suite." >&2
    return 1
  }
}

# build [TARGET...]: builds the targets, or everything, into build/.
build() {
  local packages
  mapfile -t packages <"$root/tools/packages.txt"
  install_missing "${packages[@]}"
  cmake -S "$root" --preset release --log-level=WARNING >&2
  # Ninja's default of two more jobs than cores can exhaust a small machine.
  cmake --build "$root/build" --parallel "$(nproc)" --target "${@:-all}" >&2
}
