"""One ordinary function for each step of the graphs. None knows of kfp."""
