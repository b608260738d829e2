#!/bin/bash
# Runs the C client of the tests under QEMU: on older x86-64 CPUs, where it must
# pick the right variant or refuse, and on AArch64, with a cross-built runtime.
set -euo pipefail
source "$(dirname "$0")/common.sh"

install_missing qemu-user libstdc++-12-dev-arm64-cross
build aot-client
lithe=$root/build/bin/lithe
sample=$root/build/tests/sample.aot/sample.lithe
work=$root/build/targets

# client FOLDER TARGETS FLAG...: builds FOLDER/client with those targets.
client() {
  "$lithe" compile "$sample" --output="$1" --targets="$2"
  clang-22 -fuse-ld=lld "$root/tests/aot/programs/client.c" -I"$1" \
    "$1/libsample.a" "${@:3}" -llithe_standalone -o "$1/client"
}

# QEMU warns of each feature of a CPU model that it does not emulate.
emulate() { qemu-x86_64 -cpu "$1,check=off" "${@:2}"; }

emulate qemu64 "$root/build/bin/aot-client" x86-64
emulate SandyBridge "$root/build/bin/aot-client" x86-64
emulate Haswell,-fma "$root/build/bin/aot-client" x86-64
emulate Haswell "$root/build/bin/aot-client" x86-64-v3
client "$work/newer" x86-64-v3,x86-64-v4 -L"$root/build/lib"
emulate Nehalem "$work/newer/client" none

# Debian's arm64 libraries are unpacked here, since installing them would add a
# foreign architecture to the machine.
arm64=$work/arm64-packages
libraries=$arm64/usr/lib/aarch64-linux-gnu
if [[ ! -e $libraries/libcsv.so ]]; then
  mkdir -p "$arm64/lists/partial"
  apt=(apt-get -qq -o APT::Architecture=arm64 -o APT::Architectures=arm64
    -o "Dir::State::Lists=$arm64/lists" -o Dir::State::Status=/dev/null
    -o "Dir::Cache=$arm64" -o APT::Sandbox::User="$(id -un)")
  # One unreachable third-party source must not stop the download.
  "${apt[@]}" update || true
  (cd "$arm64" && "${apt[@]}" download libabsl-dev libabsl20220623 libcsv-dev libcsv3)
  for package in "$arm64"/*.deb; do dpkg-deb -x "$package" "$arm64"; done
fi
cmake -S "$root" -B "$work/arm64" -G Ninja --log-level=WARNING \
  --toolchain "$root/cmake/aarch64.cmake" \
  -DLITHE_BUILD_COMPILER=OFF -DLITHE_BUILD_TESTS=OFF \
  -Dabsl_DIR="$libraries/cmake/absl" -DCSV_LIBRARY="$libraries/libcsv.so"
cmake --build "$work/arm64" --parallel "$(nproc)"
client "$work/neon" neon --target=aarch64-linux-gnu -L"$work/arm64/lib" -L"$libraries"
qemu-aarch64 -L /usr/aarch64-linux-gnu "$work/neon/client" neon
