"""Writing Parquet: from Arrow arrays through levels, dictionaries and pages to a file's bytes."""

from colstore.kernels import refuse_uncompiled

refuse_uncompiled(__path__[0])
