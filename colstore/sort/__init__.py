"""Sorting rows, in memory or by external merge sort."""
