"""Parsing: from HiveQL text to syntax trees."""
