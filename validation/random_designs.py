"""The posteriors of `joint` on hard rows of random designs, as Markdown tables.

    python -m validation.random_designs [first seed]

A cell is the median and the largest of the rows' errors. A new first seed gives new designs.
"""

import sys
from concurrent.futures import ProcessPoolExecutor
from itertools import product

import numpy as np

from benchmarks.timing import print_table
from tests import datasets
from tests.methods import test_joint_integrals as brute
from validation.integrals import cell, resampled_errors

FIRST_SEED = 160_000


def _covariates(rng, replicates):
    """None, a batch or two, pairs or a slope, that leave a degree of freedom."""
    groups = np.repeat(np.arange(len(replicates)), replicates)
    n, place = len(groups), np.concatenate([np.arange(x) for x in replicates])
    while True:
        x = [
            np.empty((n, 0)),
            place[:, None] % 2,
            rng.random((n, 1)) < 0.4,
            np.eye(3)[rng.integers(0, 3, n), :2],
            np.eye(4)[place % 4, 1 : max(replicates)],
            rng.normal(groups / len(replicates))[:, None],
        ][rng.integers(6)]
        whole = np.hstack([np.eye(len(replicates))[groups], x])
        if np.linalg.matrix_rank(whole) == whole.shape[1] < n:
            return groups, x


def _few(seed):
    """Six rows with counts up to 1e7: one plain, and five with zeros in a different way each."""
    rng = np.random.default_rng(seed)
    k = rng.choice([2, 3, 4], p=[0.45, 0.45, 0.1])
    replicates = rng.integers(2, 5 if rng.random() < 0.85 else 13, k)
    (groups, x), median = _covariates(rng, replicates), 0.02 * 30 ** rng.random()
    n, levels = len(groups), 1e7 ** (rng.random((6, 1)) ** 1.5)
    spread = 2.5 * np.sqrt((median + 1 / levels) / replicates.mean()).clip(0, 0.6)
    counts = datasets.draw(rng, levels * np.exp(rng.normal(0, spread, (6, k)))[:, groups], median)
    counts[1] *= groups != rng.integers(k)
    counts[2] *= groups == rng.integers(k)
    counts[3] *= np.arange(n) == rng.integers(n)
    counts[4] *= rng.random(n) < 0.5
    counts[5] *= (rng.random(k) < 0.6)[groups]
    counts[5, rng.integers(n)] = rng.integers(1, 4)
    counts = counts[counts.any(axis=1)]
    model = brute.model_of_counts(counts, replicates, x, median, rng.uniform(0.5, 1.3))
    return k, resampled_errors(model, 512)


def few(first):
    """Against importance sampling."""
    with ProcessPoolExecutor() as processes:
        found = list(processes.map(_few, range(first, first + 300)))
    errors = {k: np.hstack([x for groups, x in found if groups == k]) for k in (2, 3, 4)}
    rows = ((k, len(x), cell(x), (x > 0.01).sum()) for k, x in errors.items())
    print_table(["Groups", "Rows", "The worst pattern", "Over 0.01"], rows)


FAMILIES = [(5, "all"), (6, "all"), (7, "all"), (10, "one-vs-rest"), (20, "one-vs-rest")]
FAMILIES += [(10, "ordered"), (10, "ordered, unlisted")]  # the product lists them up to 11 groups


def _many(seed):
    """Rows near the threshold of evidence, a third of them with a group of zeros."""
    rng = np.random.default_rng(seed)
    (k, family), each = FAMILIES[seed % len(FAMILIES)], rng.integers(2, 4)
    unbalanced = [np.arange(each) > 0 if j % 3 == 0 else [j % 2] * each for j in range(k)]
    batch = [[0] * each * k, np.tile(range(each), k), np.ravel(unbalanced)][rng.integers(3)]
    median, level, signal = 0.03 * 16 ** rng.random(), rng.choice([0, 1.6, 4, 8]), rng.uniform(1, 2)
    rows = 6 if k == 7 or "ordered" in family else 18
    model, _ = brute.make_model([each] * k, median, level, rows=rows, batch=batch, signal=signal)
    brute.smooth_prior(model, median)
    if family == "ordered, unlisted":
        return brute.unlisted_errors(model, list(range(k)))
    if family == "ordered":
        patterns = np.cumsum([(0, *steps) for steps in product((0, 1), repeat=k - 1)], axis=1)
    else:
        patterns = brute.all_patterns(model) if family == "all" else brute.one_against_the_rest(k)
    priors = brute.shape_priors(patterns)
    misses = brute.listed_posteriors(model, patterns, 1, priors)
    misses -= brute.refitted_posteriors(model, patterns, priors, 1)
    pairs = misses @ (patterns[:, :, None] == patterns[:, None]).reshape(len(patterns), -1)
    return np.abs(misses).max(axis=1), np.abs(pairs).max(axis=1)


def many(first):
    """Against a fit of every pattern, scale and dispersion."""
    first, count = first - first % len(FAMILIES), len(FAMILIES)
    with ProcessPoolExecutor() as processes:
        found = list(processes.map(_many, range(first, first + 50 * count)))
    errors = (np.hstack(found[i::count]) for i in range(count))
    rows = (
        (*case, len(x), cell(x), (x > 0.01).sum(), cell(pairs))
        for case, (x, pairs) in zip(FAMILIES, errors, strict=True)
    )
    header = ["Groups", "Patterns", "Rows", "The worst pattern", "Over 0.01", "The worst pair"]
    print_table(header, rows)


if __name__ == "__main__":
    for part in few, many:
        print(part.__doc__, end="\n\n")
        part(int(sys.argv[1]) if sys.argv[1:] else FIRST_SEED)
