#!/bin/bash
# Builds the manual as a site in build/site/html, with the Python and C++
# references. A broken link or anchor fails it. Nothing is compiled.
set -euo pipefail
source "$(dirname "$0")/common.sh"
cd "$root"

install_missing doxygen libabsl-dev libclang1-22 libclang-common-22-dev g++ python3-venv
site=build/site
if ! cmp -s tools/site/requirements.txt $site/venv/requirements.txt; then
  "$(command -v /usr/bin/python3 || echo python3)" -m venv --clear $site/venv
  $site/venv/bin/python -m pip install --quiet -r tools/site/requirements.txt
  cp tools/site/requirements.txt $site/venv
fi
export PYTHONDONTWRITEBYTECODE=1

# The pages, with what they link to, as cmake/install.cmake lays them out.
rm -rf $site/{pages,python,thunks}
mkdir $site/{pages,python}
cp -r --parents README.md CHANGELOG.md LICENSE docs examples third_party \
  benchmarks/peers/README.md specs/schemas/export.proto $site/pages

cp -r python/lithe $site/python
PYTHONPATH=python $site/venv/bin/python -m generator --thunks $site/thunks \
  --wrappers $site/python/lithe/_generated
doxygen tools/site/Doxyfile
$site/venv/bin/python -m mkdocs build --strict --config-file tools/site/mkdocs.yml
echo "Open $root/$site/html/index.html"
