"""The designs that can be simulated. Each draws counts and the effects behind them."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
from numpy.random import Generator

from pybayseq.arrays import Array, Floats, Ints
from pybayseq.evaluation.rates import draw_rates

_SMALLEST_LIBRARY, _LARGEST_LIBRARY = 30_000, 90_000
_DISPERSION_SHAPE, _DISPERSION_SCALE = 0.85, 0.5
_FIXED_RATE = 0.0002
# The four-sample design's two log-normal laws, in counts of the smallest library. Its source only
# draws them; these put its true positive rates near the 0.75 to 0.9 that it reports.
_USUAL_MEDIAN, _CHANGED_MEDIAN, _LOG_SPREAD = 20, 80, 0.7


@dataclass(frozen=True, kw_only=True)
class Recipe:
    """A design with all its settings. Those that it does not use keep these values."""

    design: str
    features: int = 0
    replicates: int = 2
    fold: float = 1
    changed: float = 0
    dispersion: float = 0
    rates: Floats | None = None


@dataclass(frozen=True)
class Draw:
    counts: Ints
    """Features x samples, with the groups in order and of one size."""
    effects: Floats
    """Features x groups: what multiplies a feature's rate in each group."""
    library_sizes: Floats
    truth: dict[str, Array] = field(default_factory=dict)
    """What else is known of each feature."""


def random_dispersion(recipe: Recipe, rng: Generator) -> Draw:
    """Hardcastle and Kelly (2010), figure 2: rate / sqrt(b) against rate * sqrt(b), either way."""
    return _sage_like(recipe, _either_way(recipe, rng), rng)


def fixed_dispersion(recipe: Recipe, rng: Generator) -> Draw:
    """Their figure 3: one rate and one dispersion, and every change is b-fold upwards."""
    effects = np.ones((recipe.features, 2))
    effects[: _number_changed(recipe), 1] = recipe.fold
    rates, dispersions = (np.full(recipe.features, x) for x in (_FIXED_RATE, recipe.dispersion))
    return _negative_binomial(recipe, rates, dispersions, effects, rng)


def three_groups(recipe: Recipe, rng: Generator) -> Draw:
    """Their figure 6: a quarter of the changes each for C, B or A apart, and for all different.

    Where all differ, the rate is divided by 2 sqrt(b), kept, and multiplied by 2 sqrt(b).
    """
    two_sides, effects = _either_way(recipe, rng), np.ones((recipe.features, 3))
    *one_apart, different = np.array_split(np.arange(_number_changed(recipe)), 4)
    for rows, sides in zip(one_apart, ([0, 0, 1], [0, 1, 0], [1, 0, 0]), strict=True):
        effects[rows] = two_sides[rows][:, sides]
    levels = (2 * np.sqrt(recipe.fold)) ** np.array([-1, 0, 1])
    effects[different] = rng.permuted(np.tile(levels, (len(different), 1)), axis=1)
    return _sage_like(recipe, effects, rng)


def four_samples(recipe: Recipe, rng: Generator) -> Draw:
    """Two samples with two technical replicates each, which share their sample's library size.

    Each replicate's rate is Poisson around the feature's, and its count is that rate scaled by the
    library size. A changed feature draws its second sample's rate afresh, from a higher law.
    """
    sizes = np.repeat(rng.uniform(_SMALLEST_LIBRARY, _LARGEST_LIBRARY, 2), 2)
    usual = rng.lognormal(np.log(_USUAL_MEDIAN), _LOG_SPREAD, recipe.features)
    rates, changed = np.column_stack([usual, usual]), _number_changed(recipe)
    rates[:changed, 1] = rng.lognormal(np.log(_CHANGED_MEDIAN), _LOG_SPREAD, changed)
    counts = np.rint(rng.poisson(np.repeat(rates, 2, axis=1)) * sizes / _SMALLEST_LIBRARY)
    truth = {"rate": usual / _SMALLEST_LIBRARY}
    return Draw(counts.astype(np.int64), rates / usual[:, None], sizes, truth)


def thin(
    values: Floats, sides: Ints, changed: float, fold: float, rng: Generator
) -> tuple[Ints, Floats]:
    """Change a share of the rows with a count: one side keeps each read with probability 1 / fold.

    Returns the counts and, features x 2, the probability of keeping a read on each side. The
    noise, the outliers and the correlation between features stay those of the real samples.
    """
    counts, kept = np.rint(values).astype(np.int64), np.ones((len(values), 2))
    counted = np.flatnonzero(counts.any(axis=1))
    rows = rng.choice(counted, round(changed * len(counted)), replace=False)
    kept[rows, rng.integers(0, 2, len(rows))] = 1 / fold
    counts[rows] = rng.binomial(counts[rows], kept[rows][:, sides])
    return counts, kept


def _number_changed(recipe: Recipe) -> int:
    return round(recipe.changed * recipe.features)


def _either_way(recipe: Recipe, rng: Generator) -> Floats:
    signs = np.zeros(recipe.features)
    signs[: _number_changed(recipe)] = rng.choice([-1, 1], _number_changed(recipe))
    return np.asarray(recipe.fold ** np.outer(signs, [-0.5, 0.5]))


def _sage_like(recipe: Recipe, effects: Floats, rng: Generator) -> Draw:
    rates = draw_rates(recipe.rates, recipe.features, rng)
    dispersions = rng.gamma(_DISPERSION_SHAPE, _DISPERSION_SCALE, recipe.features)
    return _negative_binomial(recipe, rates, dispersions, effects, rng)


def _negative_binomial(
    recipe: Recipe, rates: Floats, dispersions: Floats, effects: Floats, rng: Generator
) -> Draw:
    sizes = rng.uniform(_SMALLEST_LIBRARY, _LARGEST_LIBRARY, effects.shape[1] * recipe.replicates)
    means = rates[:, None] * np.repeat(effects, recipe.replicates, axis=1) * sizes
    phi = np.maximum(dispersions, 1e-12)[:, None]  # as good as Poisson, and the shape is finite
    counts = rng.poisson(rng.gamma(1 / phi, means * phi))
    return Draw(counts, effects, sizes, {"rate": rates, "dispersion": dispersions})


DRAWS: dict[str, Callable[[Recipe, Generator], Draw]] = {
    "random-dispersion": random_dispersion,
    "fixed-dispersion": fixed_dispersion,
    "three-groups": three_groups,
    "four-samples": four_samples,
}
