"""Simulations with a known answer, and ways to judge the methods on them and on real data."""

from pybayseq.evaluation.simulation import Simulation, simulate

__all__ = ["Simulation", "simulate"]
