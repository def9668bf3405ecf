"""A run's record and its transitions, and what its steps share."""
