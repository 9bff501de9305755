"""Reading: from paths to a dataset, and from a dataset to pruned, parallel scans."""
