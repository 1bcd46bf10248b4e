"""Posteriors for a list of patterns of three or more groups."""

from functools import partial

import numpy as np

from pybayseq.arrays import Floats, Ints
from pybayseq.kernels.joint.grids import COMPONENTS, SCALES
from pybayseq.kernels.pool import Pool, block_size
from pybayseq.methods.joint.many import PatternFit, ranks_of
from pybayseq.methods.joint.model import Model
from pybayseq.methods.joint.scoring import Scorer
from pybayseq.methods.joint.weights import Weights, choose_sizes, learn_weights
from pybayseq.model.patterns import pattern_names
from pybayseq.model.posteriors import Posteriors

_CELLS = 1_000_000  # rows x patterns x components, for learning the components' weights
_FEWEST_ROWS = 400
_UNUSED = 0.005  # components with less weight are dropped
_TYPICAL = np.tile(SCALES**-2, 2) / np.sum(2 * SCALES**-2)  # weights, until they are learned


def fit_listed(
    model: Model,
    patterns: Ints,
    fixed: Floats | None,
    groups: tuple[str, ...],
    complete: bool,
    pool: Pool,
) -> PatternFit:
    """Learn the sizes of effects from a sample of rows, then the patterns' priors from all."""
    order = np.argsort(patterns.any(axis=1), kind="stable")  # no difference first
    fixed = None if fixed is None else fixed[order]
    scorer = Scorer(model, patterns[order])
    shapes = _shapes(patterns[order[1:]])
    components, values = _score(model, scorer, shapes, fixed, pool)
    priors = fixed
    if priors is None:
        priors = learn_weights(values, model.repeats, 1, pool, shapes=shapes).patterns

    k = len(groups)
    apart = (patterns[order, :, None] != patterns[order, None, :]).reshape(-1, k * k).astype(float)
    alike, ranks = np.empty(len(model)), np.empty((len(model), k), np.int64)

    def conclude(block: slice) -> None:
        part = (values[block] + 1e-300) * priors
        if fixed is None:
            part[:, 0] *= model.restrained(priors[0], block) / priors[0]
        part /= part.sum(axis=1, keepdims=True)
        alike[block], values[block, order] = part[:, 0], part
        ranks[block] = ranks_of((part @ apart).reshape(-1, k, k), scorer.levels[block], complete)

    pool.map("orders", conclude, len(model), block_size(1000 + apart.size / 10))
    named = dict(zip(pattern_names(patterns[order], groups), priors.tolist(), strict=True))
    return PatternFit(
        Posteriors(patterns, values), alike, ranks, np.outer([0.5, 0.5], components), named
    )


def _shapes(patterns: Ints) -> Ints:
    """A number for each pattern, equal where the sizes of their sets are."""
    sizes = np.sort([np.bincount(x, minlength=len(x)) for x in patterns], axis=1)
    return np.asarray(np.unique(sizes, axis=0, return_inverse=True)[1].reshape(-1))


def _scaled(values: Floats) -> Floats:
    """With a peak of 1 in each row, since many sets make likelihoods too small for singles."""
    peaks = values.max(axis=tuple(range(1, values.ndim)), keepdims=True)
    return np.asarray(values / (peaks + 1e-300))


def _score(
    model: Model, scorer: Scorer, shapes: Ints, fixed: Floats | None, pool: Pool
) -> tuple[Floats, Floats]:
    """The components' weights, and rows x patterns of likelihood under them."""
    patterns = len(shapes) + 1
    step, wanted = block_size(scorer.cost / 8), max(_FEWEST_ROWS, _CELLS // (COMPONENTS * patterns))
    sampled = min(len(model), step * max(round(wanted / step), 1))
    every = partial(scorer.score, components=_TYPICAL)
    sample = _scaled(np.concatenate(pool.map("sizes of effects", every, sampled, step // 4)))
    repeats = model.repeats[:sampled]

    def learn(chosen: Ints) -> Weights:
        flat = sample[:, :, chosen].reshape(sampled, -1)[:, len(chosen) - 1 :]
        return learn_weights(flat, repeats, len(chosen), pool, fixed, shapes=shapes)

    priors, components, _ = choose_sizes(learn, COMPONENTS, repeats.sum())
    needed = components > _UNUSED
    needed[len(SCALES) - 1] = True  # the widest stays, for effects larger than any in the sample
    components = components * needed / (components @ needed)
    values = np.empty((len(model), patterns))
    # Rows of like abundance go together, so that faint ones find partners to share a vector with.
    later = sampled + model.data.abundance[sampled:].argsort(stable=True)
    order = np.append(np.arange(sampled), later)

    def mix(block: slice) -> None:
        rows = order[block]
        scores = sample[block] if block.stop <= sampled else scorer.score(rows, components, priors)
        values[rows] = _scaled(scorer.mix(rows, scores, components, priors))

    pool.map("patterns", mix, len(model), step)
    return components, values
