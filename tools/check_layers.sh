#!/bin/bash
# Fails if a component includes a header that lies above it, or if folders
# include each other.
set -euo pipefail
cd "$(dirname "$0")/.."

status=0
# forbid FOLDERS PATTERN: no file in FOLDERS may include a path like PATTERN.
forbid() {
  # shellcheck disable=SC2086
  if git grep -nE "^#include [\"<]($2)" -- $1; then status=1; fi
}
# The public headers of the given components, as a pattern.
public() {
  local component
  for component; do git ls-files "$component/include"; done |
    sed 's|.*/include/||' | paste -sd'|'
}

toolchain='llvm/|mlir/|google/protobuf/'
forbid specs "$toolchain|runtime/|dialects/|compiler/|data/|training/|$(public runtime compiler data training)"
forbid runtime "$toolchain|dialects/|compiler/|data/|training/|$(public compiler data training)"
forbid data "$toolchain|dialects/|compiler/|training/|$(public compiler training)"
forbid dialects "runtime/|compiler/|data/|training/|$(public runtime compiler data training)"
forbid compiler "data/|training/|$(public data training)"
forbid compiler/transforms "compiler/(autodiff|lowering|fusion|scheduling|planning|codegen)/"
forbid compiler/lowering "compiler/(fusion|scheduling|planning|codegen)/"
forbid compiler/fusion "compiler/(scheduling|planning|codegen)/"
forbid compiler/scheduling "compiler/(fusion|planning|codegen)/"
forbid compiler/planning "compiler/(fusion|codegen)/"
forbid compiler/codegen "compiler/(lowering|fusion|jit|aot)/"
# The interpreter is the oracle for the passes, so it shares no code with them.
forbid compiler/interpreter "compiler/(transforms|formulas|autodiff|attention|lowering|fusion|scheduling|planning|codegen)/"
# Training, like any user, has the public headers alone.
private='specs/|runtime/|dialects/|compiler/|data/|distributed/'
forbid training "$toolchain|$private|lithe/internal/"
forbid ':(glob)*/include/**' "$toolchain|$private|training/"
((status == 0)) || echo "These includes point the wrong way." >&2

# Debian's static StrFormat cannot go into a shared library of `lithe compile`.
if git grep -nE 'absl::(Str[A-Za-z]*Format|F?PrintF)' -- specs runtime ':!runtime/profiler'; then
  echo "The runtime must use absl::StrCat here." >&2
  status=1
fi

# Each line is a folder and one that it includes from. tsort names any cycle.
if ! git grep -E '^#include "[^"]+/' -- '*.h' '*.cc' '*.c' |
  sed -E 's|^(.*)/[^/]+:#include "(.*)/[^/]+".*|\1 \2|' | sort -u |
  tsort >/dev/null; then
  echo "These folders include each other." >&2
  status=1
fi
exit $status
