"""The posteriors of `joint` against importance sampling, as Markdown tables.

    python -m validation.integrals [extremes real tails unlisted]

A cell is the median and the largest of the rows' errors, each in the row's worst pattern.
"""

import sys
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from itertools import product

import numpy as np

import pybayseq
from benchmarks.timing import print_table
from pybayseq.kernels.joint.grids import SCALES
from pybayseq.kernels.pool import Pool
from pybayseq.methods.joint.model import Model
from pybayseq.methods.rows import Rows
from tests.methods import test_joint_integrals as brute
from tests.twins import sampled
from validation.peers import load

LEVELS = [1, 5, 50]
SHAPES = [(2, 2), (2, 3), (2, 10), (2, 100), (3, 2), (3, 10), (3, 100), (4, 2)]
COVARIATES = ["none", "even batch", "uneven batch", "slope"]
REAL = [
    *(("pasilla", 2, ""), ("pasilla+type", 2, ""), ("arab", 2, ""), ("arab+batch", 2, "")),
    *(("pickrell", 2, ""), ("pickrell", 3, "")),
    *(("mammary", 3, ""), ("mammary", 3, "01 01 01"), ("fission", 3, "")),
    *(("fission", 3, "001 122 012"), ("mammary", 4, ""), ("fission", 4, "012 000 111 222")),
    *(("mammary", 5, ""), ("fission", 5, "012 000 111 222 001")),
]
MORE_GROUPS = [
    *(("mammary", 6, x) for x in ("", "01 01 01 01 01 01", "01 00 11 00 11 01")),
    *(("fission", 7, x) for x in ("", " ".join(["012"] * 7), "012 000 111 222 001 000 111")),
]


def cell(errors):
    return f"{np.median(errors):.3f} / {errors.max():.3f}"


def _extreme(case):
    (groups, replicates), covariate = case
    samples = 2048 if groups * replicates < 8 else 512
    models = (
        brute.extreme_model(groups, replicates, covariate, x, [1, 1e3, 1e7]) for x in (0.05, 0.4)
    )
    return cell(np.hstack([brute.sampling_errors(x, (1, len(SCALES)), samples) for x in models]))


def extremes():
    """Counts near 1, 1e3 and 1e7, with and without a group of zeros, with one dip and with all."""
    with ProcessPoolExecutor() as processes:
        cells = np.reshape(
            list(processes.map(_extreme, product(SHAPES, COVARIATES))), (len(SHAPES), -1)
        )
    header = ["Groups x samples", "No covariate", *map(str.capitalize, COVARIATES[1:])]
    print_table(
        header, (("{} x {}".format(*x), *row) for x, row in zip(SHAPES, cells, strict=True))
    )


def _part(model, rows):
    data, repeats, likelihoods = model.data[rows], model.repeats[rows], model.likelihoods[rows]
    return replace(model, data=data, repeats=repeats, likelihoods=likelihoods)


def resampled_errors(model, samples):
    """Rows that seem to err are sampled again at length, since that may be the sampling's own."""
    errors = brute.sampling_errors(model, samples=samples)[0]
    if len(again := np.flatnonzero(errors > 0.008)):
        errors[again] = brute.sampling_errors(_part(model, again), samples=8 * samples)[0]
    return errors


def _learned(name, groups, batches):
    """A fitted model of 1,000 random rows."""
    counts, sheet = load(name)
    if name == "pickrell":  # a few unrelated people to a group, whose shared variation is strong
        sheet = sheet[: 4 * groups].assign(group=np.repeat(list("ABC"[:groups]), 4))
    sheet = sheet[sheet["group"].isin(sorted(set(sheet["group"]))[:groups])].sort_values("group")
    if batches:
        sheet["batch"] = [f"b{x}" for x in batches if x.isdigit()]
    adjust = list(sheet.columns[1:]) or None
    result = pybayseq.fit(counts[sheet.index], sheet, group="group", adjust=adjust, threads=1)
    experiment = result.experiment
    rows = Rows.of(experiment.counts.values, experiment.exposure, Pool(), zeros=False)
    model = Model.restore(rows, experiment.design, result.outcome.state, Pool())
    return _part(model, np.random.default_rng(1).choice(len(model), 1000, replace=False))


def _real(case):
    (name, groups, batches), model = case, _learned(*case)
    unsure = np.flatnonzero(brute.fast_posteriors(model, 1).max(axis=1) < 0.9)
    model = _part(model, unsure[: {2: 200, 3: 60, 4: 25, 5: 12}[groups]])
    errors = resampled_errors(model, 2048 if groups == 2 else 1024)
    return name, groups, batches, len(model), cell(errors), (errors > 0.01).sum()


def real():
    """Random real rows in doubt, with the dispersions and shared variation as learned."""
    header = ["Data", "Groups", "Batches added", "Rows", "Error", "Rows over 0.01"]
    with ProcessPoolExecutor() as processes:
        print_table(header, processes.map(_real, REAL))


def _tail(case):
    model = _part(_learned(*case), np.arange({6: 300, 7: 100}.get(case[1], 1000)))
    priors = brute.shape_priors(patterns := brute.all_patterns(model))
    two = len(patterns) == 2
    fast = (
        brute.fast_posteriors(model, 1)
        if two
        else brute.listed_posteriors(model, patterns, 1, priors)
    )
    slow = brute.refitted_posteriors(model, patterns, priors, 1)
    for row in np.flatnonzero((np.abs(fast - slow).max(axis=1) > 0.008) & (len(patterns) <= 5)):
        values = sampled.likelihoods(model, row, patterns, 16384)  # the error may be the fits' own
        values = values @ np.concatenate(brute.split_sizes(1)) * priors
        slow[row] = values / values.sum()
    misses = fast - slow
    pairs = misses @ (patterns[:, :, None] == patterns[:, None]).reshape(len(patterns), -1)
    errors = np.abs(misses).max(axis=1)
    return *case, len(model), cell(errors), (errors > 0.01).sum(), cell(np.abs(pairs).max(axis=1))


def tails():
    """Random real rows, against a fit of every pattern, scale and dispersion."""
    header = ["Data", "Groups", "Batches added", "Rows"]
    header += ["The worst pattern", "Over 0.01", "The worst pair"]
    with ProcessPoolExecutor() as processes:
        print_table(header, processes.map(_tail, REAL + MORE_GROUPS))


def _unlisted(case):
    batches, source = case
    if source in LEVELS:
        name, model = (
            f"Counts near {source}",
            brute.model_of_design(batches, 0.1, np.log(source), 6),
        )
    else:
        name, model = source, _part(_learned(source, 8, batches), np.arange(12))
    return batches, name, len(model), *map(cell, brute.unlisted_errors(model))


def unlisted():
    """Eight groups, against a fit of each of the 4,140 patterns."""
    simulated = [" ".join([x] * 8) for x in ("00", "01")]
    simulated += "000 000 000 001 111 112 222 222", "01 00 00 00 11 11 11 11"
    added = "", " ".join(["012"] * 8), "012 000 111 222 001 000 111 222"
    cases = *product(simulated, LEVELS), *product(added, ["fission"])
    header = ["Batches", "Data", "Rows", "The worst pattern", "The worst pair"]
    with ProcessPoolExecutor() as processes:
        print_table(header, processes.map(_unlisted, cases))


if __name__ == "__main__":
    for part in sys.argv[1:] or ["extremes", "real", "tails", "unlisted"]:
        print(globals()[part].__doc__, end="\n\n")
        globals()[part]()
