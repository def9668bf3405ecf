"""One folder per step: its Kubeflow declaration in component.py and its work in step.py."""
