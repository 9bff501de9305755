"""What the functions do to Arrow arrays. Their arguments have been checked and converted."""
