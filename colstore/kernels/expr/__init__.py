"""Expression evaluation: decimals, pattern matching and Hive's hashes."""

from colstore.kernels import refuse_uncompiled

refuse_uncompiled(__path__[0])
