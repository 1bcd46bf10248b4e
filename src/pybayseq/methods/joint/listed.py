"""Posteriors for a list of patterns of three or more groups."""

from itertools import combinations

import numpy as np

from pybayseq.arrays import Bools, Floats, Ints
from pybayseq.kernels.joint.grids import COMPONENTS, SCALES
from pybayseq.kernels.joint.listed import Listing, pattern_likelihoods
from pybayseq.kernels.joint.sets import Sets
from pybayseq.kernels.pool import Pool, block_size
from pybayseq.methods.joint.data import Data
from pybayseq.methods.joint.many import PatternFit, build_sets, ranks_of
from pybayseq.methods.joint.model import Model
from pybayseq.methods.joint.weights import Weights, choose_sizes, learn_weights
from pybayseq.methods.pattern_columns import index_sets
from pybayseq.model.patterns import pattern_names
from pybayseq.model.posteriors import Posteriors

_CELLS = 1_000_000  # rows x patterns x components, for learning the components' weights
_FEWEST_ROWS = 400
_UNUSED = 0.005  # components with less weight are dropped
_ALWAYS_REFITTED = 15  # patterns: all those of four groups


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
    sets, listing = _arrange(patterns[order])
    refitted = patterns[order][: None if _needs_refits(model.data, len(patterns)) else 1]
    cost = (1 + len(refitted)) * model.data.cost + 800 * len(sets.halves) + 100 * len(listing.gaps)
    levels, needed = np.empty((len(model), len(groups), 2)), np.ones(COMPONENTS, dtype=bool)

    def evaluate(block: slice) -> Floats:
        return _likelihoods(model, block, sets, listing, refitted, needed, levels[block])

    step = block_size(cost / 4)
    sampled = min(
        len(model), step * -(-max(_FEWEST_ROWS, _CELLS // (COMPONENTS * len(patterns))) // step)
    )
    sample = np.concatenate(pool.map("sizes of effects", evaluate, sampled, step))
    fixed = None if fixed is None else fixed[order]
    repeats = model.repeats[:sampled]

    def learn(chosen: Ints) -> Weights:
        flat = sample[:, :, chosen].reshape(sampled, -1)[:, len(chosen) - 1 :]
        return learn_weights(flat, repeats, len(chosen), pool, fixed)

    components = choose_sizes(learn, COMPONENTS, repeats.sum()).sizes
    needed[:] = components > _UNUSED
    needed[len(SCALES) - 1] = True  # the widest stays, for effects larger than any in the sample
    components = components * needed / (components @ needed)

    values = np.empty((len(model), len(patterns)))

    def mix(block: slice) -> None:
        values[block] = (sample[block] if block.stop <= sampled else evaluate(block)) @ components

    pool.map("patterns", mix, len(model), step)
    priors = learn_weights(values, model.repeats, 1, pool).patterns if fixed is None else fixed
    apart = (
        (patterns[order][:, :, None] != patterns[order][:, None, :])
        .reshape(len(patterns), -1)
        .astype(float)
    )
    alike, ranks = np.empty(len(model)), np.empty(levels.shape[:2], np.int64)

    def conclude(block: slice) -> None:
        part = (values[block] + 1e-300) * priors
        if fixed is None:
            part[:, 0] *= model.restrained(priors[0], block) / priors[0]
        part /= part.sum(axis=1, keepdims=True)
        alike[block], values[block, order] = part[:, 0], part
        ranks[block] = ranks_of(
            (part @ apart).reshape(-1, len(groups), len(groups)), levels[block], complete
        )

    pool.map("orders", conclude, len(model), block_size(1000 + apart.size / 10))
    named = dict(zip(pattern_names(patterns[order], groups), priors.tolist(), strict=True))
    return PatternFit(
        Posteriors(patterns, values), alike, ranks, np.outer([0.5, 0.5], components), named
    )


def _needs_refits(data: Data, patterns: int) -> bool:
    """Whether each pattern gets a fit of its own, and not only that of no difference.

    Covariates with the same mean in every group, such as pairs, leave the groups independent to
    second order. That is taken as enough where the patterns are many.
    """
    given = data.covariates.values[data.covariates.relative_precision == 0, : len(data.membership)]
    means = np.array(
        [np.bincount(data.membership, x) / np.bincount(data.membership) for x in given]
    )
    return data.adjusted and (patterns <= _ALWAYS_REFITTED or np.ptp(means, axis=1).max() > 1e-9)


def _likelihoods(
    model: Model,
    block: slice,
    sets: Sets,
    listing: Listing,
    refitted: Ints,
    needed: Bools,
    levels: Floats,
) -> Floats:
    data, nodes, weights = model.nodes(block, sets.copies)
    apart = data.reduce(nodes, comparisons=np.arange(sets.groups)[None], tilts=weights)
    refits = np.array(
        [data.reduce(nodes, sets=p[data.membership], tilts=weights).values for p in refitted]
    )
    out = np.zeros((len(data), len(listing.set_starts) - 1, COMPONENTS))
    pattern_likelihoods(
        apart.curves, apart.kept, weights, refits - apart.values, sets, listing, needed, levels, out
    )
    return out


def _arrange(patterns: Ints) -> tuple[Sets, Listing]:
    wanted, parts = index_sets(patterns)
    sets, numbers = build_sets(wanted, patterns.shape[1])
    parts = [sorted(numbers[wanted[i]] for i in part) for part in parts]
    pairs: dict[tuple[int, int], int] = {}
    gaps = [
        [pairs.setdefault(pair, len(pairs)) for pair in combinations(part, 2)] for part in parts
    ]
    return sets, Listing(*_flatten(parts), *_flatten(gaps), np.array(list(pairs)))


def _flatten(lists: list[list[int]]) -> tuple[Ints, Ints]:
    return np.array([x for part in lists for x in part]), np.cumsum([0, *map(len, lists)])
