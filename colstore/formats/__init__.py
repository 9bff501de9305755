"""The file formats: each is a package behind `protocols`, and `registry` finds it."""
