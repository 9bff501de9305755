"""Delimited text: splitting, parsing and formatting."""

from colstore.kernels import refuse_uncompiled

refuse_uncompiled(__path__[0])
