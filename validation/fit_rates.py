"""Derive the built-in law of expression rates from the SAGE libraries of Zhang et al. (1997).

    python validation/fit_rates.py ../shared/data/zhang_sage/counts.tsv.gz

A tag's total count is taken as a truncated Pareto variable rounded to a whole number, and the
exponent is fitted by maximum likelihood.
"""

import sys

import numpy as np
from scipy import optimize, stats

import pybayseq
from pybayseq.evaluation.rates import FEWEST_COUNTS, draw_rates

totals = pybayseq.read(sys.argv[1]).values.sum(axis=1)
reads, totals = totals.sum(), totals[totals >= FEWEST_COUNTS]
low, high = FEWEST_COUNTS - 0.5, totals.max() + 0.5


def deviance(exponent):
    law = stats.truncpareto(exponent, high / low, scale=low)
    return -2 * np.log(law.cdf(totals + 0.5) - law.cdf(totals - 0.5)).sum()


exponent = optimize.minimize_scalar(deviance, bounds=(0.1, 5)).x
print(f"{len(totals):,} tags of {reads:,.0f} reads")
print(f"LOWEST, HIGHEST, EXPONENT = {low / reads:.4g}, {high / reads:.4g}, {exponent:.4g}")
built_in = draw_rates(None, 10**6, np.random.default_rng(0)) * reads
print("quantile\tdata\tbuilt-in")
for level in 0.25, 0.5, 0.75, 0.9, 0.99, 0.999:
    print(f"{level}\t{np.quantile(totals, level):.1f}\t{np.quantile(built_in, level):.1f}")
