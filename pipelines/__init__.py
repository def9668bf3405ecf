"""The graphs, in the Kubeflow Pipelines DSL."""
