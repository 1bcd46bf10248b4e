"""`pybayseq demo`."""

import shlex
from pathlib import Path

from pybayseq.cli.arguments import Out
from pybayseq.cli.run import finish
from pybayseq.cli.summary import say
from pybayseq.io.folder import write_folder


def demo(*, out: Out = Path("pybayseq-demo"), report: bool = True) -> None:
    """Simulate three groups, analyse them, and check the answer against the truth.

    Parameters
    ----------
    report
        Write report.html beside the tables.
    """
    from pybayseq.api import fit
    from pybayseq.evaluation import simulate
    from pybayseq.io.tsv import write_tsv

    data = simulate(design="three-groups", seed=1)
    counts, samples = out / "demo_counts.tsv", out / "demo_samples.tsv"
    with write_folder(out, "demo") as staged:
        write_tsv(data.counts, staged / counts.name)
        write_tsv(data.samples[["condition"]], staged / samples.name)
    words = ["run", counts, "--samples", samples, "--group", "condition", "--out", out]
    command = shlex.join(map(str, words))
    say(f"Simulated {len(data.counts):,} features. Running:\n  pybayseq {command}\n")
    result = fit(counts, samples, group="condition", progress=True)
    called = (result.table["fdr"] <= result.options.fdr).to_numpy()
    changed = data.truth["changed"].to_numpy(bool)
    truth = (
        f"The simulation changed {changed.sum():,} features. Of the {called.sum():,} called, "
        f"{(called & changed).sum():,} are among them."
    )
    finish(result, out, report, truth)
