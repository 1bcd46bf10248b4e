"""Kernels of the methods that give p-values: one GLM, its likelihoods, and exact tests."""
