"""From counts that carry their sheet to a fit."""

from dataclasses import replace

from pybayseq.errors import InputError
from pybayseq.kernels.pool import Pool, Progress, thread_count
from pybayseq.methods import find_method
from pybayseq.model.checks import doubts_about
from pybayseq.model.counts import Counts
from pybayseq.model.experiment import build_experiment
from pybayseq.options import Options
from pybayseq.result import Fit


def analyze(counts: Counts, options: Options, progress: Progress | None = None) -> Fit:
    """Run the chosen method. Reading is done: `counts.samples` is the sheet."""
    method = find_method(options.method)
    method.check(options)
    if counts.lengths is not None and "lengths" not in method.honours:
        raise InputError(
            f"Method {options.method} cannot allow for the feature lengths that came with these "
            "counts. Choose another method, or set lengths to none."
        )
    pool = Pool(thread_count(options.threads), progress)
    experiment = build_experiment(counts, options, method.normalize, pool)
    outcome = method.fit(experiment, options, pool)
    if outcome.library_sizes is not None:
        experiment = replace(experiment, library_sizes=outcome.library_sizes)
    warnings = (*doubts_about(experiment.counts, options.controls), *outcome.warnings)
    return Fit(experiment, options, replace(outcome, warnings=warnings))
