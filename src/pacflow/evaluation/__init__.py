"""Metrics, feature-space analysis and the report."""
