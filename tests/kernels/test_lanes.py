import numpy as np
import pytest
from scipy import special

from pybayseq.kernels import elementary, gamma
from pybayseq.kernels.jit import kernel
from pybayseq.kernels.lanes import (
    WIDTH,
    aligned,
    anywhere,
    double,
    gather,
    largest,
    scatter,
    single,
    single_vectors,
    splat,
    total,
    view,
    where,
)


@kernel
def functions(x, out):
    for i in range(len(x) // WIDTH):
        value = view(x)[i]
        view(out[0])[i] = elementary.exp(value)
        view(out[1])[i] = elementary.rough_exp(value)
        view(out[2])[i] = elementary.log(value)
        view(out[3])[i] = elementary.log1p(value)
        view(out[4])[i] = gamma.lgamma(value)
        view(out[5])[i] = gamma.log_rising(splat(3), value, gamma.stirling_error(value))


def evaluate(x):
    out = np.empty((6, len(x)))
    functions(x, out)
    return out


def test_exp_is_precise_and_saturates():
    x = np.linspace(-700, 700, 16_000)
    np.testing.assert_allclose(evaluate(x)[0], np.exp(x), rtol=1e-15)
    np.testing.assert_allclose(evaluate(x)[1], np.exp(x), rtol=2e-7)
    ends = evaluate(np.repeat([-np.inf, -800, 800, np.nan], 4))[0, ::4]
    assert ends == pytest.approx([0, 0, np.exp(709), np.nan], nan_ok=True)


def test_logs_and_gamma_are_precise_from_tiny_to_huge():
    x = np.geomspace(1e-20, 1e20, 16_000)
    _, _, log, log1p, lgamma, rising = evaluate(x)
    np.testing.assert_allclose(log, np.log(x), rtol=1e-15)
    np.testing.assert_allclose(log1p, np.log1p(x), rtol=1e-15)
    np.testing.assert_allclose(lgamma, special.gammaln(x), rtol=1e-14, atol=1e-12)
    np.testing.assert_allclose(rising, np.log1p(1 / x) + np.log1p(2 / x), atol=1e-12)


@kernel
def single_functions(x, out):
    scratch = single_vectors(1)
    for i in range(len(x) // WIDTH):
        scratch[0] = single(view(x)[i])
        view(out[0])[i] = double(elementary.rough_exp(scratch[0]))
        view(out[1])[i] = double(elementary.log(scratch[0]))
        view(out[2])[i] = double(elementary.log_given(1 + scratch[0], scratch[0]))


def test_singles_have_six_digits_and_their_exp_never_vanishes():
    x = np.append(np.linspace(-200, 80, 1600), np.geomspace(1e-30, 1e30, 1600))
    x, out = x.astype(np.float32).astype(float), np.empty((3, len(x)))
    single_functions(x, out)
    np.testing.assert_allclose(out[0], np.exp(x.clip(-70, 88)), rtol=1e-6)
    np.testing.assert_allclose(out[1:, x > 0], [np.log(x[x > 0]), np.log1p(x[x > 0])], rtol=1e-6)


@kernel
def row_sums(matrix, out):
    tile = aligned(matrix.shape[1] * WIDTH)
    best = -np.inf
    for start in range(0, len(matrix), WIDTH):
        gather(matrix, start, tile)
        sums = 0.0
        for j in range(matrix.shape[1]):
            sums += where(view(tile)[j] > 0, view(tile)[j], 0)
        scatter(sums, start, out)
        best = max(best, largest(sums))
    return best, total(splat(2)), anywhere(splat(best) < 0)


def test_tiles_cover_a_ragged_last_block():
    matrix = np.random.default_rng(1).normal(size=(37, 5))
    out = np.empty(37)
    best, sum_of_twos, negative = row_sums(matrix, out)
    np.testing.assert_allclose(out, matrix.clip(0).sum(axis=1))
    assert (best, sum_of_twos, negative) == (out.max(), 32, False)
