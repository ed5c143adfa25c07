# `mkdocs build --strict` builds the manual and the reference into site/. It reads the source without importing it, and
# needs no network.
site_name: tilesparse
site_description: Fast sparse matrix products and GNN operators for NumPy, PyTorch and MindSpore
use_directory_urls: false  # so that the pages also open from a folder
watch: [src]

theme:
  name: material
  font: false  # Readers' browsers would fetch the default fonts from another host.
  features: [content.code.copy, navigation.sections, navigation.footer]

validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

markdown_extensions:
  - pymdownx.highlight
  - pymdownx.superfences
  - toc:
      permalink: true
      slugify: !!python/object/apply:pymdownx.slugs.slugify {kwds: {case: lower}}  # the same anchors as on GitHub

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            allow_inspection: false
            docstring_style: numpy
            docstring_section_style: list
            filters: ["!^_", "^__(call|r?matmul|r?mul|truediv|neg|add|sub|pow|eq|ne|lt|le|gt|ge|bool|abs|getitem)__$"]
            inherited_members: true
            separate_signature: true
            show_bases: false
            show_overloads: false
            show_root_full_path: false
            show_root_heading: true
            show_source: false

nav:
  - index.md
  - getting-started.md
  - Manual:
      - matrices.md
      - products.md
      - plans.md
      - solvers.md
      - operators.md
      - structure.md
      - sampling.md
      - points.md
      - models.md
      - files.md
      - datasets.md
      - commands.md
  - Frameworks and hardware:
      - scipy.md
      - pyg.md
      - dgl.md
      - dgl-names.md
      - dgl-datasets.md
      - ops-gnn.md
      - saved-graphs.md
      - mindspore.md
      - devices.md
      - scale.md
      - runtime.md
      - performance.md
  - Reference:
      - reference/index.md
      - reference/matrices.md
      - reference/products.md
      - reference/plans.md
      - reference/message-passing.md
      - reference/structure.md
      - reference/points.md
      - reference/files.md
      - reference/settings.md
      - reference/nn.md
      - reference/scipy.md
      - reference/datasets.md
      - reference/distributed.md
      - reference/ops-gnn.md
  - Development:
      - design.md
      - adding-an-operator.md
      - kernels.md
      - testing.md
      - benchmarks.md
