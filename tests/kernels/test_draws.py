import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from pybayseq.kernels.jit import kernel
from pybayseq.kernels.joint.draws import Draws, Gate, offer


@kernel
def _stream(masses, draws):
    gate = Gate(0, 1e-300, 0.5)
    for i in range(len(masses)):
        gate = offer(draws, gate, np.array([i]), masses[i], 0.0, 1.0)
    return gate.filled


@given(st.integers(0, 2**32), st.integers(1, 3000), st.floats(0, 30), st.booleans())
def test_a_sample_keeps_the_mass_and_the_heavy_patterns(seed, count, spread, rising):
    masses = np.random.default_rng(seed).lognormal(0, spread, count)
    masses = np.sort(masses) if rising else masses
    draws = Draws(np.zeros((200, 2), np.int64), np.zeros((2, 200)), np.zeros(200))
    filled = _stream(masses, draws)
    taken, boosts = draws.sets[:filled, 0], draws.boosts[:filled]
    np.testing.assert_allclose(masses[taken] @ boosts, masses.sum(), rtol=0.03)
    assert set(np.flatnonzero(masses > masses.sum() / 50)) <= set(taken[boosts == 1])
    assert (draws.sets[:filled, 1] == -1).all()
