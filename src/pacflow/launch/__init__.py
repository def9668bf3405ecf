"""Running a graph on this machine, in containers or on Kubeflow."""
