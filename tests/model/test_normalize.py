import numpy as np
import pandas as pd
import pytest
from scipy import stats

from pybayseq.kernels.pool import Pool
from pybayseq.model.normalize import library_sizes
from tests import datasets


def relative(values, method):
    sizes, _ = library_sizes(np.ascontiguousarray(values), method, Pool())
    return sizes / stats.gmean(sizes)


def plain_tmm(values):
    totals = values.sum(axis=0)
    shares = values[values.any(axis=1)] / totals
    quartiles = np.quantile(shares, 0.75, axis=0)
    base = np.abs(quartiles - quartiles.mean()).argmin()
    sizes = []
    for j, total in enumerate(totals):
        p, q = shares[(shares[:, j] > 0) & (shares[:, base] > 0)][:, [j, base]].T
        kept = np.ones(len(p), bool)
        for x, trim in (np.log2(p / q), 0.3), (np.log2(p * q), 0.05):
            cut = int(len(x) * trim)
            kept &= (stats.rankdata(x) >= cut + 1) & (stats.rankdata(x) <= len(x) - cut)
        variance = (1 - p) / (p * total) + (1 - q) / (q * totals[base])
        sizes.append(total * 2 ** np.average(np.log2(p / q)[kept], weights=1 / variance[kept]))
    return sizes / stats.gmean(sizes)


def test_tmm_and_median_ratio_follow_their_definitions():
    values = datasets.experiment(level=7.0)[0].to_numpy()
    np.testing.assert_allclose(relative(values, "tmm"), plain_tmm(values), rtol=1e-10)
    complete = values[values.all(axis=1)]
    ratios = np.exp(np.median(np.log(complete / stats.gmean(complete, axis=1)[:, None]), axis=0))
    np.testing.assert_allclose(relative(values, "median-ratio"), ratios / stats.gmean(ratios))


@pytest.mark.parametrize(
    "method", ["tmm", "median-ratio", "total", "quantile-sum", "upper-quartile"]
)
def test_each_finds_the_true_sizes(method):
    counts, sheet, _ = datasets.experiment(features=5000, changed=0)
    np.testing.assert_allclose(
        relative(counts, method), sheet["size"] / stats.gmean(sheet["size"]), rtol=0.08
    )


def test_median_ratio_where_every_row_has_a_zero():
    rng = np.random.default_rng(0)
    sizes = np.geomspace(0.3, 3, 60)
    values = datasets.draw(rng, np.exp(rng.normal(-1, 0.7, (20_000, 1))) * sizes, 0.5)
    assert not values.all(axis=1).any()
    np.testing.assert_allclose(
        relative(values, "median-ratio"), sizes / stats.gmean(sizes), rtol=0.1
    )
    assert "pools" in library_sizes(values, "median-ratio", Pool())[1][0]


def test_quantile_sum_is_that_of_r(shared):
    counts = pd.read_csv(shared / "data/pasilla/counts.tsv.gz", sep="\t", index_col=0)
    sheet = pd.read_csv(shared / "reference/bayseq_pasilla_samples.tsv", sep="\t", index_col=0)
    sizes, _ = library_sizes(counts[sheet.index].to_numpy(float), "quantile-sum", Pool())
    np.testing.assert_array_equal(sizes, sheet["libsize"])
