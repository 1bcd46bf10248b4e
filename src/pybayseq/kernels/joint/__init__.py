"""Kernels of method `joint`. They take one feature at a time, with one dispersion to a lane."""
