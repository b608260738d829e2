#!/bin/bash
# Installs what is missing, builds the tagger and trains it. Arguments pass to
# the example: see --help.
set -euo pipefail
source "$(dirname "$0")/common.sh"

build example-tagger
exec "$root/build/bin/example-tagger" "$@"
