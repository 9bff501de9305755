"""The executor's hash table, partitioning and accumulators."""

from colstore.kernels import refuse_uncompiled

refuse_uncompiled(__path__[0])
