"""Advice from measurement: `compare`, `compare_settings` and `skew`, and their reports."""
