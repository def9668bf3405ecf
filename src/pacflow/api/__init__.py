"""One typed function for each of a user's jobs. The commands and the page both call these."""
