"""Counts, design and library sizes: all that a method is given."""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise

import numpy as np

from pybayseq.arrays import Floats, Ints
from pybayseq.errors import InputError, UsageError, listing
from pybayseq.kernels.pool import Pool
from pybayseq.model.checks import check_counts
from pybayseq.model.counts import Counts
from pybayseq.model.covariates import covariate_terms
from pybayseq.model.design import Design, assign_groups, column_of, index_of, numbers_in
from pybayseq.model.normalize import geometric_mean, library_sizes, rescale
from pybayseq.options import Options


@dataclass(frozen=True, eq=False)
class Experiment:
    """Samples are sorted by group and then by name, so their order in the input cannot matter."""

    counts: Counts
    design: Design
    library_sizes: Floats

    @property
    def size_factors(self) -> Floats:
        """Library sizes with a geometric mean of 1, rounded so that their unit leaves no trace."""
        return np.exp(np.log(self.library_sizes / geometric_mean(self.library_sizes)).round(11))

    @cached_property
    def exposure(self) -> Floats:
        """What multiplies a normalised mean to give a cell's expected count.

        1 x samples; or features x samples, where a feature's length differs between samples.
        """
        return self.size_factors * _relative_lengths(self.counts)

    @property
    def normalized(self) -> Floats:
        return self.counts.values / self.exposure

    @cached_property
    def group_means(self) -> Floats:
        """Features x groups: the mean normalised count."""
        runs = [slice(*ends) for ends in pairwise(self.design.bounds)]
        values, weights = self.counts.values, 1 / self.exposure
        sums = [np.einsum("...j,...j->...", values[:, run], weights[:, run]) for run in runs]
        return np.asarray(np.column_stack(sums) / self.design.replicates)


def build_experiment(counts: Counts, options: Options, normalize: str, pool: Pool) -> Experiment:
    """Check the counts, read the design from their sheet, and size the libraries."""
    order = sample_order(counts, options)
    counts, columns = _with_group_columns(counts, options)
    counts = counts.take_samples(order)
    groups, membership = assign_groups(counts.samples, columns)
    check_counts(counts, as_counts=options.as_counts)

    terms = covariate_terms(counts.samples, options.adjust or [], membership)
    design = Design(
        groups,
        0 if options.reference is None else index_of(options.reference, groups),
        membership,
        np.hstack([np.empty((len(order), 0)), *(term.matrix for term in terms)]),
        tuple(name for term in terms for name in term.names),
    )
    sizes, notes = _sizes(counts, options, options.normalize or normalize, pool)
    counts = replace(counts, notes=(*counts.notes, *(term.note for term in terms), *notes))
    return Experiment(counts, design, sizes)


def sample_order(counts: Counts, options: Options) -> Ints:
    """By group and then by name."""
    counts, columns = _with_group_columns(counts, options)
    _, membership = assign_groups(counts.samples, columns)
    return np.lexsort((counts.samples.index.to_numpy(str), membership))


def _with_group_columns(counts: Counts, options: Options) -> tuple[Counts, list[str]]:
    if options.group:
        return counts, options.group
    if not options.groups:
        raise UsageError(
            "Say which samples to compare: name a column of the sample sheet as group (--group), "
            "or list each sample's label as groups (--groups)."
        )
    return replace(counts, samples=counts.samples.assign(group=options.groups)), ["group"]


def _relative_lengths(counts: Counts) -> Floats:
    if counts.lengths is None or counts.lengths.shape[1] == 1:
        return np.ones((1, 1))
    return np.asarray(counts.lengths / np.exp(np.log(counts.lengths).mean(axis=1, keepdims=True)))


def _sizes(counts: Counts, options: Options, method: str, pool: Pool) -> tuple[Floats, list[str]]:
    if options.library_sizes is not None:
        given = numbers_in(column_of(counts.samples, options.library_sizes))
        if given is None or given.min() <= 0:
            raise InputError(
                f"The library sizes in {options.library_sizes!r} must be positive numbers."
            )
        return given, []
    lengths = _relative_lengths(counts)
    values = counts.values / lengths if lengths.size > 1 else counts.values
    if options.controls:
        if missing := sorted(set(options.controls).difference(counts.features.index.astype(str))):
            raise InputError(f"These control features are not in the table: {listing(missing)}.")
        values = values[counts.features.index.astype(str).isin(options.controls)]
        if len(empty := counts.samples.index[values.sum(axis=0) == 0]):
            raise InputError(f"The control features have no counts in {listing(empty)}.")
    sizes, notes = library_sizes(values, method, pool)
    if len(empty := counts.samples.index[~(sizes > 0)]):
        raise InputError(
            f"Normalising by {method} gives {listing(empty)} a size of zero, because most counts "
            "there are zero. Use tmm or median-ratio."
        )
    return (rescale(sizes, counts.values.sum(axis=0)) if options.controls else sizes), notes
