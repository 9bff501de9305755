"""HiveQL: parsing, binding, the catalog and sessions."""
