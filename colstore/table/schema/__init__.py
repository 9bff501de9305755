"""Schema evolution: matching columns by name, and converting them without loss."""
