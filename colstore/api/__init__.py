"""The public functions. docs/python-api.md describes their options."""
