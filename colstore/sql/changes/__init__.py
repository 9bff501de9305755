"""The statements that change the catalog, or a table's files other than by a query."""
