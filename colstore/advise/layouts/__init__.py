"""`compare`: the search for the best format, codec and sort order for a table."""
