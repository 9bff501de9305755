site_name: colstore
# `make docs` copies the pages here in the repository's layout, so the same links work in both.
docs_dir: build/pages
site_dir: build/site
use_directory_urls: false  # The site opens from disk, with no server.

theme:
  name: readthedocs
  highlightjs: false

validation:
  links:
    anchors: warn
    unrecognized_links: warn

markdown_extensions:
  - pymdownx.superfences
  - toc:
      # Anchors as GitHub spells them.
      slugify: !!python/object/apply:pymdownx.slugs.slugify {kwds: {case: lower}}

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [.]
          options:
            allow_inspection: false  # Only the source is read, so the kernels need no compiling.
            # Options that come through **options are documented under Args too.
            docstring_options: {warn_unknown_params: false, warn_missing_types: false}
            filters: ["!^_"]
            merge_init_into_class: true
            show_root_toc_entry: false
            show_source: false

nav:
  - README.md
  - Getting started:
      - docs/installing.md
      - docs/tutorial.md
      - docs/from-pyarrow.md
  - Reading and writing:
      - docs/python-api.md
      - docs/command-line.md
      - docs/tables.md
      - docs/streams.md
      - docs/other-engines.md
      - docs/rows-by-number.md
      - docs/timestamps.md
  - Formats:
      - docs/csv.md
      - docs/json.md
      - docs/text.md
      - docs/avro-arrow.md
      - docs/codecs.md
      - docs/formats.md
  - Warehouses:
      - docs/warehouse.md
      - docs/compare.md
  - SQL:
      - docs/sql.md
      - docs/ddl.md
      - docs/analytics.md
      - docs/functions.md
      - docs/settings.md
      - docs/hive-differences.md
      - docs/clusters.md
  - Reference:
      - docs/reference.md
      - docs/performance.md
      - docs/reliability.md
      - CHANGELOG.md
  - Stored formats:
      - formats/README.md
      - formats/orc.md
      - formats/parquet.md
      - formats/textfile.md
      - formats/sequencefile.md
      - formats/table.md
  - Development:
      - CONTRIBUTING.md
      - docs/architecture.md
      - tests/data/README.md
      - tests/data/hive/README.md
      - tests/hive_oracle/README.md
