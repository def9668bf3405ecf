"""Retraining on a schedule, here or on Kubeflow."""
