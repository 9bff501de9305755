"""One module per command. Each parses its flags, makes one call, and prints."""
