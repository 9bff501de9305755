"""ORC's encodings and statistics."""

from colstore.kernels import refuse_uncompiled

refuse_uncompiled(__path__[0])
