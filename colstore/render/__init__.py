"""Values and tables as text: for terminals, shells and JSON Lines."""
