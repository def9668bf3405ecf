"""One short Kubeflow declaration for each step. The work is in `pacflow.steps`."""
