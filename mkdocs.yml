site_name: pacflow
theme: {name: readthedocs, highlightjs: false}
hooks: [docs/reference.py]
exclude_docs: "*.py"
markdown_extensions: [{toc: {permalink: true}}]
validation: {omitted_files: warn, unrecognized_links: warn, anchors: warn}
nav:
  - index.md
  - tutorial.md
  - concepts.md
  - How to:
      - Prepare the data: data.md
      - Train: training.md
      - Start from your own model: own-model.md
      - Predict, serve and export: models.md
      - Label and retrain: retraining.md
      - Use the web page: page.md
      - Deploy: deploy.md
      - Compare methods: methods.md
  - Reference:
      - commands.md
      - settings.md
      - python.md
      - choosing.md
      - pipeline.md
  - Measurements:
      - performance.md
      - results.md
  - development.md
