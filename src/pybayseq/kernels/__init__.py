"""Numba kernels: arrays in, arrays out. Nothing here knows a label, an option or a DataFrame."""
