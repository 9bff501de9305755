"""Kernels that several formats share."""

from colstore.kernels import refuse_uncompiled

refuse_uncompiled(__path__[0])
