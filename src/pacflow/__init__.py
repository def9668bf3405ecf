"""Adapt an image classifier to a new domain with few labels."""
