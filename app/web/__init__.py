"""The web page. It holds no logic of its own, and calls what the commands call."""
