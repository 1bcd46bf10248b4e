"""Write the small saved results that every later release must open.

    python tests/io/saved/make.py

Run it before the release that introduces a format. Once released, a folder never changes.
"""

import shutil
from pathlib import Path

import pybayseq
from pybayseq.io.results import FORMAT_VERSION, write_files
from pybayseq.io.tsv import write_tsv

data = pybayseq.simulate("three-groups", features=40, replicates=3, seed=1)
for method in "joint", "bayseq":
    folder = Path(__file__).parent / f"format{FORMAT_VERSION}-{method}"
    fit = pybayseq.fit(data.counts, data.samples, group="condition", method=method)
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    write_files(fit, folder)
    write_tsv(fit.contrast("C", "B"), folder / "contrast.tsv")
