"""What the report costs: the time it adds to a run, its size, and how soon it responds.

    python benchmarks/report.py [--method NAME] [FEATURESxSAMPLESxGROUPS ...]

Each page is written by a fresh process that has just made the fit, so the report's imports are
counted, as they are in `pybayseq run`. Chromium must be on the PATH.
"""

import argparse
import shutil
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

import pybayseq

SIZES = ["60000x12x2", "60000x12x6", "60000x12x4", "1000000x10x2", "60000x1000x2"]


def write_page(size, method, path):
    """Wall and CPU seconds. A tenth of the features differ in each group, and none is all zero."""
    features, samples, groups = map(int, size.split("x"))
    rng = np.random.default_rng(0)
    membership = np.arange(samples) % groups
    change = rng.normal(0, 1.5, (features, groups)) * (rng.random((features, groups)) < 0.1)
    mean = np.exp(rng.normal(4.5, 1.8, (features, 1)) + change)[:, membership]
    counts = pd.DataFrame(
        rng.negative_binomial(10, 10 / (10 + mean)),
        [f"ENSG{i:011}" for i in range(features)],
        [f"sample{j}" for j in range(samples)],
    )
    fit = pybayseq.fit(counts, groups=[f"group{j}" for j in membership], method=method)
    fit.save(path.parent / size)
    wall, cpu = time.perf_counter(), time.process_time()
    from pybayseq.report import write

    write(fit, path)
    return time.perf_counter() - wall, time.process_time() - cpu


def read_page(browser, path):
    """Seconds until the table answers, and until all charts are drawn; then to search and sort."""
    page = browser.new_page(viewport={"width": 1366, "height": 800})
    page.set_default_timeout(300_000)
    page.goto(path.as_uri())
    page.wait_for_selector("body[data-drawn]")
    drawn = page.evaluate("performance.now()") / 1000
    found = [int(page.get_attribute("body", "data-ready")) / 1000, drawn]
    start = time.perf_counter()
    page.fill("#search", "ENSG0")
    found.append(time.perf_counter() - start)
    page.click("#table th:has-text('mean')")
    page.wait_for_selector("#table th[aria-sort]")
    found.append(time.perf_counter() - start - found[-1])
    page.close()
    return found


def main():
    from playwright.sync_api import sync_playwright

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sizes", nargs="*", default=SIZES)
    parser.add_argument("--method", default="joint")
    arguments = parser.parse_args()
    print("size\twrite_s\twrite_cpu_s\tMB\tready_s\tall_drawn_s\tsearch_s\tsort_s")
    with TemporaryDirectory() as folder, sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        path = Path(folder, "report.html")
        for size in arguments.sizes:
            with ProcessPoolExecutor(1, get_context("spawn")) as fresh:
                seconds = fresh.submit(write_page, size, arguments.method, path).result()
            figures = [*seconds, path.stat().st_size / 1e6, *read_page(browser, path)]
            print(size, *(f"{x:.2f}" for x in figures), sep="\t", flush=True)


if __name__ == "__main__":
    main()
