"""Kernels of the published baySeq method."""
