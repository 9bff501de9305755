"""Tables made of files: finding, pruning and scanning them, and writing them atomically."""
