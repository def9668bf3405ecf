"""The commands. Each parses its arguments, calls `pacflow.api` and prints."""
