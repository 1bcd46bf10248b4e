"""Write results to a folder."""

from pathlib import Path

from pybayseq.model.analysis import Analysis


def save(analysis: Analysis, folder: Path) -> None:
    folder.mkdir(parents=True)
    analysis.table.to_csv(folder / "results.tsv", sep="\t")
