"""`study`: repeat simulations over methods, and average the scores."""

import hashlib
import os
import zlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from pybayseq.arrays import Floats
from pybayseq.evaluation.contenders import method_list
from pybayseq.evaluation.pieces import Pieces
from pybayseq.evaluation.rates import rates_of
from pybayseq.evaluation.runs import FALSE_RATES, SCORES, Measures, Run, measure
from pybayseq.evaluation.saved import Saved
from pybayseq.evaluation.scores import overlap_table
from pybayseq.evaluation.settings import PAPERS, list_settings
from pybayseq.evaluation.simulation import DESIGNS, check_range, real_replicates
from pybayseq.io.folder import check_folder
from pybayseq.io.progress import show_progress
from pybayseq.jobs import Scheduler, counting, run_jobs
from pybayseq.kernels.pool import Progress

Numbers = float | Iterable[float] | None
_NUMBERS = ("features", "replicates", "fold", "changed", "dispersion")


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Study(Saved):
    """Means over the runs. Rows are by `setting` and, but for the overlaps, by `method`."""

    COMMAND = "study"

    settings: pd.DataFrame
    """By setting: its design and numbers."""
    scores: pd.DataFrame
    """For any difference: `top_false` (false positives in the top 200) with its standard error,
    `auc`, the `true_rate` and `false_rate` of features judged alone (p <= 0.05, or a probability
    over a half), and the true calls `found` and the `fdp` at a stated FDR of 5%."""
    curves: pd.DataFrame
    """For a `target` (any, or a pattern): the `false` positives among the top `selected`."""
    roc: pd.DataFrame | None
    """The `true_rate` at each `false_rate`."""
    overlaps: pd.DataFrame | None
    """In four-samples: the number of `features`, `changed` or not, that exactly the methods marked
    True call when each is judged alone."""
    example: pd.DataFrame | None
    """One run's features: the observed `log2fc`, `prob_de`, and whether each `changed`."""
    methods: tuple[str, ...]
    runs: int
    seed: int

    def __repr__(self) -> str:
        table = self.scores.to_string(index=False, float_format="{:.3g}".format)
        return f"Means over {self.runs:,} runs of each setting.\n{table}"


def study(
    designs: str | Iterable[str] | None = None,
    *,
    methods: str | Iterable[str] = "all",
    runs: int = 100,
    features: int | None = None,
    replicates: Numbers = None,
    fold: Numbers = None,
    changed: Numbers = None,
    dispersion: Numbers = None,
    rates: Any = None,
    counts: Any = None,
    samples: Any = None,
    group: str | None = None,
    within: str | None = None,
    seed: int = 0,
    out: str | os.PathLike[str] | None = None,
    threads: int | None = None,
    scheduler: Scheduler = None,
    progress: bool | Progress = False,
) -> Study:
    """Score the methods on `runs` simulations of each setting; by default, those of the papers.

    The settings are those of `simulate`, and lists of values are crossed. With `out`, each run is
    kept as it finishes, the same call resumes after an interrupt, and the result is saved there.
    """
    arguments, taken = locals(), {name for design in DESIGNS.values() for name in design}
    given = {name: x for name, x in arguments.items() if name in taken and x is not None}
    check_range("runs", runs, 1, 10_000)
    check_range("seed", seed, 0)
    names = tuple(method_list(methods))
    usual = ["thinning"] if counts is not None else list(PAPERS)
    settings = list_settings([designs] if isinstance(designs, str) else designs or usual, given)
    data = _read_tables(settings.values())
    pieces = None if out is None else Pieces(Path(out).expanduser(), data)
    if pieces:
        check_folder(pieces.out, Study.COMMAND, Study.files())

    plan = _plan(settings, names, runs, seed)
    with show_progress(progress) as report:
        measures = _measure_all(plan, pieces, threads, scheduler, report)
    by_setting = {name: measures[i :: len(settings)] for i, name in enumerate(settings)}
    tables = _tables(by_setting, names)
    result = Study(
        settings=_describe(settings),
        scores=tables.get("scores", pd.DataFrame(columns=["setting", "method", *SCORES])),
        curves=tables["false"],
        roc=tables.get("roc"),
        overlaps=tables.get("overlaps"),
        example=tables.get("example"),
        methods=names,
        runs=runs,
        seed=seed,
    )
    if pieces:
        result.save(pieces.out)
        pieces.clear(plan)
    return result


def _plan(
    settings: dict[str, dict[str, Any]], methods: tuple[str, ...], runs: int, seed: int
) -> list[Run]:
    """Each setting once, then each again. The example is of the last one with realistic counts."""
    realistic = [k for k, x in settings.items() if x["design"] in ("random-dispersion", "thinning")]
    example = (realistic[-1], 0) if realistic else None
    return [
        Run({**setting, "seed": run_seed(seed, name, run)}, methods, (name, run) == example)
        for run in range(runs)
        for name, setting in settings.items()
    ]


def _read_tables(settings: Iterable[dict[str, Any]]) -> str:
    """Put the contents of the user's tables in place of their names, and return their digest."""
    digest, rates, real = hashlib.sha256(), None, None
    for setting in settings:
        if "rates" in setting:
            setting["rates"] = rates = rates_of(setting["rates"]) if rates is None else rates
        if setting["design"] == "thinning":
            sources = [setting.pop(x, None) for x in ("counts", "samples", "group", "within")]
            setting["counts"] = real = real or real_replicates(*sources)
    for values in rates, None if real is None else real.values:
        digest.update(b"|" if values is None else repr(values.shape).encode() + values.tobytes())
    return digest.hexdigest()


def run_seed(seed: int, setting: str, run: int) -> int:
    """A run's data do not depend on which other settings, runs or methods the study has."""
    sequence = np.random.SeedSequence([seed, zlib.crc32(setting.encode()), run])
    return int(sequence.generate_state(1, np.uint64)[0])


def _measure_all(
    plan: list[Run],
    pieces: Pieces | None,
    threads: int | None,
    scheduler: Scheduler,
    report: Progress | None,
) -> list[Measures]:
    kept = [pieces.get(run) if pieces else None for run in plan]
    todo = [run for run, measures in zip(plan, kept, strict=True) if measures is None]
    count = counting(report, "runs", len(todo))

    def done(position: int, measures: Measures) -> None:
        if pieces:
            pieces.put(todo[position], measures)
        count()

    fresh = iter(run_jobs(measure, todo, scheduler=scheduler, threads=threads, done=done))
    return [next(fresh) if measures is None else measures for measures in kept]


def _describe(settings: dict[str, dict[str, Any]]) -> pd.DataFrame:
    rows = [DESIGNS[setting["design"]] | setting for setting in settings.values()]
    columns = {x: np.array([row.get(x) for row in rows], float) for x in _NUMBERS}
    designs = [row["design"] for row in rows]
    return pd.DataFrame({"design": designs, **columns}, pd.Index(list(settings), name="setting"))


def _tables(
    by_setting: dict[str, list[Measures]], methods: tuple[str, ...]
) -> dict[str, pd.DataFrame]:
    parts: dict[str, list[pd.DataFrame]] = {}
    for setting, runs in by_setting.items():
        for name, columns in _means(runs, methods):
            parts.setdefault(name, []).append(pd.DataFrame({"setting": setting, **columns}))
    return {name: pd.concat(frames, ignore_index=True) for name, frames in parts.items()}


def _means(runs: list[Measures], methods: tuple[str, ...]) -> Iterator[tuple[str, dict[str, Any]]]:
    """The rows that one setting adds to each table."""
    first = runs[0]
    for key in (key for key in first if " " in key):
        name, target, method = key.split(" ", 2)
        if name == "example":
            change, probability, changed = first[key]
            columns = {"log2fc": change, "prob_de": probability, "changed": changed > 0}
        elif name == "roc":
            columns = {"false_rate": FALSE_RATES, "true_rate": _stack(runs, key).mean(axis=0)}
        elif name == "false":
            sizes, false = _stack(runs, "sizes").mean(axis=0), _stack(runs, key).mean(axis=0)
            columns = {"target": np.full(len(sizes), target), "selected": sizes, "false": false}
        else:
            table = pd.DataFrame(_stack(runs, key), columns=list(SCORES))
            means = {score: np.array([table[score].mean()]) for score in SCORES}
            error = np.array([table["top_false"].sem()])
            columns = {"top_false": means["top_false"], "top_false_se": error, **means}
        yield name, {"method": method, **columns}
    if "overlaps" in first:
        codes, numbers = np.hstack([run["overlaps"] for run in runs])
        distinct, kind = np.unique(codes, return_inverse=True)
        callers = overlap_table(distinct // 2, methods)
        features = np.bincount(kind, numbers) / len(runs)
        yield "overlaps", {**dict(callers), "changed": distinct % 2 == 1, "features": features}


def _stack(runs: list[Measures], key: str) -> Floats:
    return np.array([run[key] for run in runs])
