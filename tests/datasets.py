"""Small simulated tables for the tests of the pattern methods."""

import numpy as np
import pandas as pd


def draw(rng, means, dispersions):
    return rng.poisson(rng.gamma(1 / dispersions, means * dispersions)).astype(float)


def labelled(values, membership, **columns):
    """A count table and its sheet, with groups A, B, ... in the column `group`."""
    names = [f"s{i:04}" for i in range(values.shape[1])]
    counts = pd.DataFrame(values, [f"g{i}" for i in range(len(values))], names)
    labels = [chr(65 + j) if max(membership) < 26 else f"G{j:02}" for j in membership]
    return counts, pd.DataFrame({"group": labels, **columns}, names)


def few_sets(rng, features, k):
    """Features x groups of effects: a third of the features have a pattern from Ewens's urn."""
    sets = np.zeros((features, k), int)
    for j in range(1, k):
        joined = sets[np.arange(features), rng.integers(0, j, features)]
        sets[:, j] = np.where(rng.random(features) < 1 / (j + 1), j, joined)
    sets *= rng.random((features, 1)) < 1 / 3
    return np.take_along_axis(rng.normal(0, 0.8, sets.shape), sets, axis=1)


def experiment(replicates=(3, 3), features=600, seed=0, level=4.0, changed=0.2, nuisance=0.0):
    """Counts, a sheet with true `size`s, and each feature's true log effect in each group."""
    rng = np.random.default_rng(seed)
    membership = np.repeat(np.arange(len(replicates)), replicates)
    sizes = np.exp(rng.normal(0, 0.3, len(membership)))
    shape = (features, len(replicates))
    effects = rng.normal(0, 1.5, shape) * (rng.random(shape) < 0.6)
    effects *= rng.random((features, 1)) < changed
    means = (
        np.exp(rng.normal(level, 1.5, (features, 1)) + effects[:, membership] + nuisance) * sizes
    )
    values = draw(rng, means, np.exp(rng.normal(-3, 0.7, (features, 1))))
    return *labelled(values, membership, size=sizes), effects
