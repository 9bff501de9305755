"""Reading ORC: stripes to Arrow batches, zone maps, and the checks of a whole file."""
