"""Posteriors where the patterns are too many to list: all partitions, or all runs of an order.

The prior of a pattern of difference, at one scale of effects, is a product over its sets of a base
x the scale's weight for any set x the set's own weight. The bases alone give about log(groups)
sets: by Ewens's distribution or, for runs, by an equal chance of a change at each step.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import combinations

import numpy as np

from pybayseq.arrays import Bools, Floats, Ints
from pybayseq.kernels.joint.draws import Draws
from pybayseq.kernels.joint.grids import SCALES
from pybayseq.kernels.joint.lattice import LEADING, Graph, Sums, path_sums, prior_shares
from pybayseq.kernels.joint.sets import Sets
from pybayseq.kernels.joint.survey import Prefixes, survey
from pybayseq.kernels.joint.tree import RUNGS
from pybayseq.kernels.lanes import WIDTH
from pybayseq.kernels.pool import Pool
from pybayseq.kernels.rows import distinct_rows
from pybayseq.methods.joint.many import PatternFit, build_sets, levels_of, ranks_of
from pybayseq.methods.joint.mending import draws_for, mend
from pybayseq.methods.joint.model import Fittable, Model
from pybayseq.methods.joint.moved import Refit, moved, refitter, spread_nodes
from pybayseq.methods.joint.tied import fits_of, prefixes_of, refits
from pybayseq.methods.joint.weights import learn_weights
from pybayseq.model.posteriors import Posteriors

_SAMPLE, _PASSES = 400, 5  # rows that the prior is learned from, and EM steps for the sets' weights
_PER_SET = 2.0  # pseudo-features that hold a set's own weight near 1
_VISITS = 1e5  # branches of a row's tree; a pattern's probability then errs by under 0.01
_FEW_VISITS = 5e3  # enough for averages over rows
_SLOW_GRAPH = 50_000  # edges: those of over 10 groups take longer than a survey with few visits
_SURE = 0.97  # a pattern's probability
Members = tuple[int, ...]


def fit_unlisted(model: Model, k: int, order: Sequence[int] | None, pool: Pool) -> PatternFit:
    """Over the runs of `order`, or over all partitions if it is None."""
    lattice = _Lattice(model, k, order)
    weights, scales, alike = lattice.learn(pool)
    inside = lattice.inside
    together = (inside[:, :, None] * inside[:, None, :]).reshape(len(inside), -1)
    pairs_alike = np.empty((len(model), k, k), np.float32)
    patterns, values = (
        np.zeros((len(model), 1 + LEADING, k), np.int8),
        np.empty((len(model), 1 + LEADING)),
    )
    ranks = np.empty((len(model), k), np.int64)
    sums = lattice.summer(weights, np.append(alike, scales))

    def work(block: slice) -> None:
        levels, (totals, shares, paths, path_values) = sums(block)
        none = totals[:, 0] * model.restrained(alike, block)
        whole = (none + totals[:, 1:] @ scales)[:, None]
        values[block] = (np.column_stack([none, path_values @ scales]) / whole).clip(0, 1)
        joined = values[block, :1] + (scales @ shares) @ together / whole
        pairs_alike[block] = joined = joined.clip(0, 1).reshape(-1, k, k)
        ranks[block] = ranks_of(1 - joined, levels, order is None)
        patterns[block, 1:] = _patterns(paths, inside)

    pool.map("patterns", work, len(model), lattice.block)
    first, index = distinct_rows(patterns.reshape(-1, k).astype(float), pool)
    falling = np.argsort(-values, axis=1, kind="stable")
    posteriors = Posteriors(
        patterns.reshape(-1, k)[first].astype(np.int64),
        np.take_along_axis(values, falling, axis=1),
        np.take_along_axis(index.reshape(values.shape), falling, axis=1),
    )
    effects = np.outer([0.5, 0.5], np.append(scales / scales.sum(), np.zeros(len(SCALES))))
    return PatternFit(
        posteriors, values[:, 0], ranks, effects, {"no difference": alike}, pairs_alike
    )


class _Lattice:
    def __init__(self, model: Model, k: int, order: Sequence[int] | None) -> None:
        self.model, (self.sets, self.graph, self.inside) = model, _graph(k, order)
        self.turns = np.array(range(k) if order is None else order)
        sizes = self.inside.sum(axis=1)
        self.base = np.array([math.gamma(x) if order is None else math.log(k) / k for x in sizes])
        cost = len(self.graph.sets) + 30 * len(self.inside)
        self.block = max(16, 1_000_000 // cost)

    def summer(
        self, weights: Floats, mixture: Floats | None = None
    ) -> Callable[[slice], tuple[Floats, Sums]]:
        """A function from rows to their `levels_of` and their sums, under one of `_prior`'s.

        `mixture` is the prior of no difference and of each scale. Without it the sums are only for
        learning it, and lack the leading patterns.

        The graph's sums are quick, but miss how covariates tie the groups. So a survey takes the
        rows where those ties are strong, and then those that the graph leaves in doubt: without
        covariates, only the `moved` ones. With them, a large graph leaves too few to be worth it.
        """
        k, rungs = self.sets.groups, len(SCALES)
        prefixes = prefixes_of(self.inside[:, self.turns], weights, self._prior(weights)[1])

        def survey_rows(rows: Ints, levels: Floats, fitted: Fittable, out: Sums) -> None:
            if mixture is None:
                draws = self._survey(fitted, prefixes, _FEW_VISITS, out)
                refit: Refit = partial(refits, *fitted)
            else:
                fitted = spread_nodes(self.model, rows, levels, fitted)
                draws = self._survey(fitted, prefixes, _VISITS, out)
                leading = _patterns(out.paths, self.inside), out.path_values * mixture[1:]
                refit = refitter(self.model, rows, fitted, levels, out.totals * mixture, leading)
            self._mend(refit, weights, mixture, out, draws)

        def sums(block: slice) -> tuple[Floats, Sums]:
            data, nodes, priors = self.model.nodes(block, copies=2)
            apart = data.reduce(nodes, comparisons=np.arange(k)[None], tilts=priors)
            levels = levels_of(apart, priors)
            lost = 1 - np.median(apart.kept[:, 0, :, WIDTH // 2], axis=1)
            tied = (lost > np.sqrt(levels[..., 1].max(axis=1)) / 2) | (not data.balanced)
            tied |= len(data.covariates.values) > 0 and len(self.graph.sets) > _SLOW_GRAPH
            out = Sums(
                np.zeros((len(data), 1 + rungs)),
                np.zeros((len(data), rungs, len(weights))),
                np.empty((len(data), LEADING, k), np.int64),
                np.zeros((len(data), LEADING, rungs)),
            )
            if len(rows := np.flatnonzero(~tied)):
                wanted = out._replace(paths=out.paths[:0]) if mixture is None else out
                path_sums(apart, priors, self.sets, self.graph, weights, rows, wanted)
                if mixture is not None:
                    tied[rows] = _in_doubt(out.totals[rows], out.path_values[rows], mixture)
                    if not len(data.covariates.values):
                        tied[rows] &= moved(levels[rows], out.totals[rows] * mixture)
            if len(rows := np.flatnonzero(tied)):
                fitted = data[rows], nodes[rows], priors[rows] - apart.values[rows]
                part, numbers = Sums._make(x[rows] for x in out), (block.start or 0) + rows
                survey_rows(numbers, levels[rows], fitted, part)
                for whole, values in zip(out, part, strict=True):
                    whole[rows] = values
            return levels, out

        return sums

    def _survey(self, fitted: Fittable, prefixes: Prefixes, visits: float, out: Sums) -> Draws:
        draws = draws_for(len(out.totals), k := self.sets.groups)
        survey(fits_of(*fitted, self.turns.argsort()), prefixes, visits / k, out, draws)
        return draws

    def _mend(
        self,
        refit: Refit,
        weights: Floats,
        mixture: Floats | None,
        sums: Sums,
        draws: Draws,
    ) -> None:
        log_weights = np.log(np.vstack([weights, np.ones(len(SCALES))]))  # for a set of -1 too

        def exact(row: Ints, fit: Ints, sets: Ints) -> Floats:
            priors = log_weights[sets[:, :, None], RUNGS[fit, None]].sum(axis=1)
            return np.asarray(refit(row, fit, _patterns(sets, self.inside)) + priors)

        none = np.zeros((len(sums.totals), self.sets.groups), np.int64)
        mend(sums, draws, exact, refit(np.arange(len(none)), none[:, 0], none)[:, 0], mixture)

    def learn(self, pool: Pool) -> tuple[Floats, Floats, float]:
        """Sets x scales of weights; the prior probability of each scale, and of no difference."""
        base, own, any_set = self.base, np.ones(len(self.base)), np.ones(len(SCALES))
        repeats = self.model.repeats[:_SAMPLE]
        for step in range(_PASSES):
            weights, _ = self._prior(np.outer(base * own, any_set))
            name = f"pattern priors, pass {step + 1} of {_PASSES}"
            sums = self.summer(weights)
            parts = [part[:2] for _, part in pool.map(name, sums, len(repeats), self.block)]
            totals, shares = (np.concatenate(part) for part in zip(*parts, strict=True))
            top, scales, _ = learn_weights(
                totals / totals.max(axis=1, keepdims=True), repeats, len(SCALES), pool
            )
            scales *= top[1]
            scale = repeats / (top[0] * totals[:, 0] + totals[:, 1:] @ scales)
            rows = scale @ totals[:, 1:] * scales + 1e-9
            seen = np.tensordot(scale, shares, 1).T * scales
            for _ in range(40):  # iterative scaling, damped because the sets overlap
                expected = self._prior(np.outer(base * own, any_set))[1] * rows
                any_set *= (
                    (seen.sum(axis=0) + _PER_SET) / (expected.sum(axis=0) + _PER_SET * any_set)
                ) ** 0.5
                own *= (
                    (seen.sum(axis=1) + _PER_SET) / (expected.sum(axis=1) + _PER_SET * own)
                ) ** 0.4
        return weights, scales, float(top[0])

    def _prior(self, weights: Floats) -> tuple[Floats, Floats]:
        """Weights whose sum over patterns is 1 at each scale, and each set's probability."""
        padded, shares = np.ones((len(weights), WIDTH)), np.zeros((len(weights), WIDTH))
        padded[:, : len(SCALES)] = weights
        totals = prior_shares(self.graph, padded, shares)[: len(SCALES)]
        weights = weights * totals ** -self.inside.mean(axis=1, keepdims=True)
        return weights, shares[:, : len(SCALES)]


def _in_doubt(totals: Floats, path_values: Floats, mixture: Floats) -> Bools:
    best = np.maximum(totals[:, 0] * mixture[0], (path_values @ mixture[1:]).max(axis=1))
    return np.asarray(best < _SURE * (totals @ mixture))


def _graph(k: int, order: Sequence[int] | None) -> tuple[Sets, Graph, Floats]:
    """The plan of sets, the graph, and sets x groups of which groups each holds."""

    def moves(left: Members) -> Iterator[tuple[Members, Members]]:
        """Each set that holds the first group left, and the groups left after it."""
        for size in range(len(left) - (len(left) == k)):
            for others in combinations(left[1:], size) if order is None else [left[1 : size + 1]]:
                yield (
                    tuple(sorted((left[0], *others))),
                    tuple(j for j in left[1:] if j not in others),
                )

    # States in this order share most of their sets with their neighbours, which suits the cache.
    start = tuple(range(k) if order is None else order)
    states = [
        start,
        *sorted(
            {left for _, left in moves(start)} | {()},
            key=lambda left: -sum(1 << k - j for j in left),
        ),
    ]
    place = {left: i for i, left in enumerate(states)}
    edges = [list(moves(left)) for left in states[:-1]]
    sets, numbers = build_sets(sorted({members for part in edges for members, _ in part}), k, 2)
    graph = Graph(
        np.cumsum([0, *map(len, edges)]),
        np.array([numbers[members] for part in edges for members, _ in part], np.uint32),
        np.array([place[left] for part in edges for _, left in part], np.uint32),
    )
    return (
        sets,
        graph,
        np.array([[j in members for j in range(k)] for members in numbers], dtype=float),
    )


def _patterns(paths: Ints, inside: Floats) -> Ints:
    """From lists of sets to each group's set, numbered in order of first appearance."""
    leaders = (inside * inside.argmax(axis=1)[:, None]).astype(np.int64)
    leader = np.where(paths[..., None] >= 0, leaders[paths], 0).sum(axis=-2)
    numbers = (leader == np.arange(inside.shape[1])).cumsum(axis=-1) - 1
    return np.asarray(np.take_along_axis(numbers, leader, axis=-1))
