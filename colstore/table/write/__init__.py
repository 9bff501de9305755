"""Writing: from rows to staged files, and the commit that publishes them."""
