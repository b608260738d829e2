# tools/site.sh fills docs_dir and runs this. pages.py adds the Python reference.
site_name: Lithe
docs_dir: ../../build/site/pages
site_dir: ../../build/site/html
# So that the site works from a folder, with no server.
use_directory_urls: false
hooks: [pages.py]
extra_css: [wide.css]

theme:
  name: material
  font: false
  features: [content.code.copy, navigation.prune, navigation.tabs]

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [../../build/site/python]
          options:
            allow_inspection: false
            docstring_style: null
            extensions: [docstrings.py]
            filters: ["!^_", "^__init__$"]
            members_order: source
            merge_init_into_class: true
            overloads_only: true
            separate_signature: true
            show_if_no_docstring: true
            show_root_heading: true
            show_signature_annotations: true
            show_source: false

markdown_extensions:
  - pymdownx.highlight
  - pymdownx.superfences
  - tables
  - toc: {permalink: true, toc_depth: 2}

validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

not_in_nav: |
  /benchmarks/
  /examples/
  /specs/
  /third_party/
  /LICENSE.md

nav:
  - Lithe: README.md
  - Start:
      - docs/start/install.md
      - docs/start/tutorial.md
      - docs/start/tutorial-cpp.md
      - docs/start/from-pytorch.md
      - docs/start/from-tensorflow.md
      - docs/start/examples.md
  - Guides:
      - Train:
          - docs/guides/fine-tuning.md
          - docs/guides/ragged.md
          - docs/guides/training.md
          - docs/guides/fit.md
          - docs/guides/data.md
          - docs/guides/checkpoints.md
          - docs/guides/privacy.md
          - docs/guides/distributed.md
      - Write functions:
          - docs/guides/functions.md
          - docs/guides/control-flow-and-gradients.md
          - docs/guides/masks.md
          - docs/guides/generation.md
          - docs/guides/custom-ops.md
      - Debug, tune and ship:
          - docs/guides/errors.md
          - docs/guides/tuning.md
          - docs/guides/precision.md
          - docs/guides/ahead-of-time.md
  - Reference:
      - docs/reference/cpp.md
      - docs/reference/settings.md
      - docs/reference/element-types.md
      - docs/reference/ops.md
      - docs/reference/indexing.md
      - docs/reference/images.md
      - docs/reference/linear-algebra.md
      - docs/reference/signals.md
      - docs/reference/sequence-labelling.md
      - docs/reference/losses-and-metrics.md
      - docs/reference/optimizers.md
      - docs/reference/pytorch-ops.md
      - docs/reference/c-abi.md
      - docs/reference/guarantees.md
      - docs/reference/performance.md
      - CHANGELOG.md
  - Python API: []
  - C++ API: docs/reference/cpp/index.html
  - Internals:
      - docs/internals/architecture.md
      - docs/internals/autodiff.md
      - docs/internals/memory.md
      - docs/internals/products.md
      - docs/internals/convolutions.md
      - docs/internals/attention.md
      - docs/internals/testing.md
      - docs/contributing.md
