"""The pipeline graph, and running it."""
