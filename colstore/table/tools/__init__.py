"""Whole-table operations built on reading and writing: convert, diff, inspect, verify."""
