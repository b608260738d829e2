# shellcheck shell=bash
# Sourced by the other scripts and by .ci/run.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
venv=$root/build/venv
torch_python=$root/build/conda-torch/bin/python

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

# conda_environment FOLDER PACKAGE...: makes it from conda-forge, unless it is there.
conda_environment() {
  [[ -e $1/packages.txt && $(<"$1/packages.txt") == "${*:2}" ]] && return
  if ! command -v micromamba >/dev/null; then
    echo "${*:2} come from conda-forge: install micromamba first." >&2
    return 1
  fi
  rm -rf "$1"
  # Its --quiet would hide errors too.
  local log
  log=$(micromamba create -y -p "$1" -c conda-forge "${@:2}" 2>&1) ||
    { echo "$log" >&2 && return 1; }
  echo "${*:2}" >"$1/packages.txt"
}

install_packages() {
  local packages
  mapfile -t packages <"$root/tools/packages.txt"
  install_missing "${packages[@]}"
}

# set_up_python: makes the virtual environment that builds and tests the Python
# package. It is of $PYTHON if that is set, and otherwise stays as it was made.
set_up_python() {
  install_packages
  local describe='import sys; print(sys.version, sys.base_prefix)' python=${PYTHON:-}
  local present
  present=$("$venv/bin/python" -c "$describe" 2>/dev/null) || true
  if [[ -z $present || (-n $python && $("$python" -c "$describe") != "$present") ]]; then
    # On Debian, its own Python is the one known to have headers and venv.
    [[ -n $python ]] || python=$(command -v /usr/bin/python3 || echo python3)
    "$python" -m venv --clear "$venv"
    # CMake would remember the last Python, and its module would be imported.
    rm -f "$root/build/CMakeCache.txt" "$root"/build/python/lithe/*.so
  fi
  cmp -s "$root/tools/requirements.txt" "$venv/requirements.txt" && return
  "$venv/bin/python" -m pip install --quiet -r "$root/tools/requirements.txt" >&2
  cp "$root/tools/requirements.txt" "$venv"
}

# use_new_python: set_up_python, with one that can build the wheel and whose
# module PyTorch's environment can import, so that the bindings compile once.
use_new_python() {
  conda_environment "$root/build/conda-python" python=3.13
  export PYTHON=$root/build/conda-python/bin/python
  set_up_python
}

# set_up_torch: makes the environment of $torch_python.
set_up_torch() {
  conda_environment "$root/build/conda-torch" \
    python=3.13 'pytorch=2.14.*=cpu_mkl*' transformers pytest scipy
}

# build [TARGET...]: builds the targets, or everything, into build/. That takes
# in the Python package once set_up_python has run.
build() {
  install_packages
  local python=()
  [[ ! -e $venv/requirements.txt ]] ||
    python=(-DLITHE_BUILD_PYTHON=ON -DPython_EXECUTABLE="$venv/bin/python")
  cmake -S "$root" --preset release --log-level=WARNING "${python[@]}" >&2
  # Ninja's default of two more jobs than cores can exhaust a small machine.
  cmake --build "$root/build" --parallel "$(nproc)" --target "${@:-all}" >&2
}
