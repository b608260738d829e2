#!/bin/bash
# Builds the wheel, and tests it as a user would: in a new environment, under
# mpirun, from C, and in a root with only Python and the C and C++ runtimes.
# With --git, pip builds the committed Lithe from a URL for Debian's Python.
set -euo pipefail
source "$(dirname "$0")/common.sh"

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"
unset PYTHONPATH

fail() { echo "$*" >&2 && exit 1; }

# A build by pip names the packages that it lacks.
message=$(cmake -DCMAKE_FIND_ROOT_PATH="$work" -DCMAKE_FIND_ROOT_PATH_MODE_INCLUDE=ONLY \
  -P "$root/cmake/check_packages.cmake" 2>&1) && fail "No package was missed."
[[ $message == *"apt-get install"*libmlir-22-dev*libabsl-dev* ]] || fail "$message"

if [[ ${1:-} == --git ]]; then
  install_packages
  /usr/bin/python3 -m venv environment
  environment/bin/pip install "git+file://$root"
  environment/bin/python "$root/tests/wheel/tagger.py"
  environment/bin/lithe compile tagger.lithe --emit=shared --targets=host
  exit
fi

use_new_python
wheel=$("$root/tools/wheel.sh")
[[ $wheel == *-cp312-abi3-manylinux* ]] || fail "$wheel is not for the stable ABI."
(($(stat -c %s "$wheel") < 40000000)) || fail "$wheel is over 40 MB."
"$venv/bin/python" -m venv --without-pip environment
"$venv/bin/python" -m pip --python environment/bin/python install --quiet "$wheel"
PATH=$work/environment/bin:$PATH
site=$(python -c 'import sysconfig; print(sysconfig.get_path("platlib"))')
installed=$(cd "$site" && printf '%s\n' *.dist-info | cut -d- -f1 | xargs)
[[ $installed == "lithe numpy" ]] || fail "The wheel installs $installed."
for notice in libllvm22 libabsl-dev libprotobuf-dev libzstd1 LGPL-2.1 NOTICE-nanobind; do
  compgen -G "$site/lithe/licenses/$notice.*" >/dev/null || fail "The wheel lacks $notice."
done

mpirun --allow-run-as-root --oversubscribe -n 2 python "$root/tests/wheel/ranks.py"

# The root has the interpreter, its standard library, and the libraries of those.
python=$(readlink -f environment/bin/python)
stdlib=$(python -c 'import sysconfig; print(sysconfig.get_path("stdlib"))')
mkdir -p bare/tmp
tar -cC / --exclude=".$stdlib"/{site-packages,test} ".$python" ".$stdlib" ".$work/environment" |
  tar -xC bare
ln -sf "$python" "bare/$work/environment/bin/python"
runtimes=$(for name in libstdc++.so.6 libz.so.1 lib{pthread.so.0,dl.so.2,rt.so.1}; do
  realpath -s "$(cc -print-file-name=$name)"
done)
# shellcheck disable=SC2086
{ echo "$runtimes" && ldd "$python" "$stdlib"/lib-dynload/*.so $runtimes | grep -oP '\s\K/\S+'; } |
  xargs realpath -s | sort -u | xargs -n1 cp --parents -Ln -t bare
! find bare -name 'lithe.libs' -prune -o -name '*.so*' -print |
  grep -iE 'lib(llvm|mlir|absl|protobuf|mpi)' || fail "The root is not bare."

in_root() {
  local as_root=()
  ((EUID == 0)) || as_root=(unshare --map-root-user)
  # With no /proc, the loader cannot tell where a program is.
  LD_ORIGIN_PATH=$(dirname "$python") "${as_root[@]}" /usr/sbin/chroot bare "$@"
}

cp "$root/tests/wheel/tagger.py" bare
in_root "$work/environment/bin/python" tagger.py
in_root "$work/environment/bin/lithe" compile tagger.lithe --targets=host

# A C program links either kind of library from what the wheel holds.
build export-line
"$root/build/bin/export-line" line.lithe
for kind in static shared; do
  lithe compile line.lithe --emit=$kind --output=bare/$kind
  libraries=(-Lbare/$kind -lline "-Wl,-rpath,/$kind")
  [[ $kind == shared ]] || libraries+=(-L"$(lithe --libdir)" -llithe_standalone)
  cc "$root/examples/line_fit/train.c" -Ibare/$kind "${libraries[@]}" -o bare/$kind/train
  in_root /$kind/train | grep 'slope 3.000, offset -1.000'
done
