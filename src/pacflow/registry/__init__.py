"""Models and their versions in MLflow."""
