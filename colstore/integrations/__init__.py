"""Scans as other engines' sources, with projection and predicate pushdown.

This is the only package that imports Polars, Dask or pyarrow.dataset, and it never has them read a
file. Each module loads its library, so import one only when it is needed.
"""
