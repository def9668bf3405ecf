"""The web page. Each route parses its form, calls `pacflow.api` and renders."""
