"""Helpers over Arrow's buffers, arrays and rows, shared by every layer."""
