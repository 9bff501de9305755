"""`audit`: where a warehouse's space goes, and what is safe to run about it."""
