"""`simulate`: counts, a sheet and the truth, from a seed."""

import json
import math
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from pybayseq import __version__
from pybayseq.api import read
from pybayseq.errors import InputError, UsageError
from pybayseq.evaluation.rates import rates_of
from pybayseq.evaluation.recipes import DRAWS, Draw, Recipe, thin
from pybayseq.io.folder import write_folder
from pybayseq.io.tsv import write_tsv
from pybayseq.kernels.pool import Pool
from pybayseq.model.checks import check_counts
from pybayseq.model.counts import Counts
from pybayseq.model.design import column_of, index_of, sorted_labels
from pybayseq.model.normalize import library_sizes
from pybayseq.model.patterns import canonical, pattern_names
from pybayseq.options import choose

_PAPER = {"features": 10_000, "replicates": 5, "fold": 8.0}
DESIGNS: dict[str, dict[str, Any]] = {
    "random-dispersion": {**_PAPER, "changed": 0.1, "rates": None},
    "fixed-dispersion": {**_PAPER, "fold": 4.0, "changed": 0.5, "dispersion": 0.42},
    "three-groups": {**_PAPER, "changed": 0.2, "rates": None},
    "four-samples": {"features": 10_000, "changed": 0.1},
    "thinning": {"fold": 2.0, "changed": 0.1}
    | dict.fromkeys(["replicates", "counts", "samples", "group", "within"]),
}
"""The settings that each design takes, with their defaults."""
_RANGES = {
    "features": (1, 10**7),
    "replicates": (1, 10**4),
    "fold": (1, 1e6),
    "changed": (0, 1),
    "dispersion": (0, 100),
    "seed": (0, math.inf),
}
_WHOLE = ("features", "replicates", "seed")
_MOST_CELLS = 10**8  # in one group


@dataclass(frozen=True, eq=False, repr=False)
class Simulation:
    counts: pd.DataFrame
    """Features x samples."""
    samples: pd.DataFrame
    """The sheet: `condition` (A, B, C) and the true `library_size`."""
    truth: pd.DataFrame
    """For each feature: `changed`, `pattern`, log2 fold changes from A, and what else is known."""
    settings: dict[str, Any]
    """The design, the seed and the numbers that the design took."""

    def save(self, folder: str | os.PathLike[str]) -> None:
        """Write counts.tsv, samples.tsv, truth.tsv and simulation.json."""
        with write_folder(Path(folder), "simulate") as staged:
            for name in "counts", "samples", "truth":
                write_tsv(getattr(self, name), staged / f"{name}.tsv")
            record = {"package_version": __version__, **self.settings}
            (staged / "simulation.json").write_text(json.dumps(record, indent=2, default=float))

    @property
    def summary(self) -> str:
        (features, samples), changed = self.counts.shape, self.truth["changed"].sum()
        return (
            f"Simulated {self.settings['design']}: {features:,} features x {samples:,} samples, "
            f"of which {changed:,} features differ."
        )

    def __repr__(self) -> str:
        return self.summary


def simulate(
    design: str = "random-dispersion",
    *,
    features: int | None = None,
    replicates: int | None = None,
    fold: float | None = None,
    changed: float | None = None,
    dispersion: float | None = None,
    rates: Any = None,
    counts: Any = None,
    samples: Any = None,
    group: str | None = None,
    within: str | None = None,
    seed: int = 0,
) -> Simulation:
    """Draw a data set with a known answer. A setting left out has the paper's value.

    `fold` is the papers' b, `changed` the share of features that differ, and `rates` a count table
    to take expression rates from. The design `thinning` splits the real replicates in `counts` at
    random; `samples`, `group` and `within` pick them from a table of several groups.
    """
    given = {name: value for name, value in locals().items() if value is not None}
    taken = DESIGNS[choose("design", design, tuple(DESIGNS))]
    if refused := sorted(set(given) - {"design", "seed", *taken}):
        raise UsageError(
            f"The design {design} does not take {', '.join(refused)}. It takes {', '.join(taken)}."
        )
    settings = {"design": design, **taken, **given}
    check_settings(given)
    record = {name: value for name, value in settings.items() if name in ("design", *_RANGES)}
    if design == "thinning":
        return _thinning(real_replicates(counts, samples, group, within), record)
    numbers = {name: value for name, value in record.items() if name != "seed"}
    recipe = Recipe(**numbers, rates=None if rates is None else rates_of(rates))
    if recipe.features * recipe.replicates > _MOST_CELLS:
        raise UsageError(f"features x replicates may be at most {_MOST_CELLS:,}.")
    return assemble(DRAWS[design](recipe, np.random.default_rng(seed)), record)


def check_settings(settings: dict[str, Any]) -> None:
    for name, (low, high) in _RANGES.items():
        if name in settings:
            check_range(name, settings[name], low, high, whole=name in _WHOLE)


def check_range(
    name: str, value: Any, low: float, high: float = math.inf, *, whole: bool = True
) -> None:
    """Refuse a setting that is not a number in its range."""
    if not isinstance(value, (int, np.integer) if whole else (int, float, np.number)):
        raise UsageError(f"{name} must be a {'whole ' * whole}number, not {value!r}.")
    if not low <= value <= high:
        bounds = f"at least {low:,}" if high == math.inf else f"from {low:,} to {high:,}"
        raise UsageError(f"{name} must be {bounds}, not {value}.")


def assemble(draw: Draw, settings: dict[str, Any], ids: pd.Index[str] | None = None) -> Simulation:
    """Name the features, samples and patterns of a draw."""
    features, groups = len(draw.counts), "ABC"[: draw.effects.shape[1]]
    replicates = draw.counts.shape[1] // len(groups)
    if ids is None:
        ids = pd.Index([f"tag{number}" for number in range(1, features + 1)])
    width = len(str(replicates))
    names = [f"{group}{number + 1:0{width}}" for group in groups for number in range(replicates)]
    samples = pd.DataFrame(
        {"condition": [name[0] for name in names], "library_size": draw.library_sizes},
        index=pd.Index(names, name="sample"),
    )
    # The first group with each group's effect says which are alike.
    firsts = (draw.effects[:, :, None] == draw.effects[:, None, :]).argmax(axis=2)
    codes = firsts @ len(groups) ** np.arange(len(groups))
    _, examples, kind = np.unique(codes, return_index=True, return_inverse=True)
    patterns = pattern_names([canonical(firsts[row]) for row in examples], groups)
    changes = np.log2(draw.effects[:, 1:] / draw.effects[:, :1])
    columns = ["log2fc"] if len(groups) == 2 else [f"log2fc_{group}" for group in groups[1:]]
    truth = {
        "changed": firsts.any(axis=1),
        "pattern": np.array(patterns, dtype=object)[kind],
        **dict(zip(columns, changes.T, strict=True)),
        **draw.truth,
    }
    ids = ids.rename("id")
    return Simulation(
        pd.DataFrame(draw.counts, ids, names), samples, pd.DataFrame(truth, ids), settings
    )


def real_replicates(counts: Any, samples: Any, group: str | None, within: str | None) -> Counts:
    """The real samples to thin, in order of name."""
    if counts is None or (group is None) != (within is None):
        raise UsageError(
            "Thinning needs counts: replicates of one condition. To pick them from a larger table, "
            "give samples, the sheet's column as group, and its label as within."
        )
    table = read(counts, samples)
    order = np.argsort(table.samples.index.to_numpy(str), kind="stable")
    if group is not None:
        labels = column_of(table.samples, group)
        index_of(within, sorted_labels(labels))
        order = order[labels.to_numpy()[order] == str(within)]
    table = table.take_samples(order)
    check_counts(table)
    return table


def _thinning(real: Counts, settings: dict[str, Any]) -> Simulation:
    rng, available = np.random.default_rng(settings["seed"]), real.shape[1]
    replicates = settings["replicates"] or max(2, available // 2)
    if 2 * replicates > available:
        raise InputError(
            f"Two groups of {replicates} need {2 * replicates} real replicates, and there are "
            f"{available}. Ask for fewer replicates, or use a design that needs no real counts."
        )
    real = real.take_samples(rng.permutation(available)[: 2 * replicates])
    sides = np.repeat([0, 1], replicates)
    counts, kept = thin(real.values, sides, settings["changed"], settings["fold"], rng)
    sizes, _ = library_sizes(real.values, "tmm", Pool())
    settings = {**settings, "replicates": replicates}
    simulation = assemble(Draw(counts, kept, sizes), settings, real.features.index)
    simulation.samples["source"] = real.samples.index
    return simulation
