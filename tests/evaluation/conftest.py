import pytest

from pybayseq import simulate


@pytest.fixture(scope="package")
def deep():
    """Make well-counted data sets, like RNA-seq: `deep(replicates=3, changed=0)`."""

    def make(replicates=4, features=600, changed=0.2, seed=0):
        sim = simulate(
            "fixed-dispersion",
            features=features,
            replicates=replicates,
            changed=changed,
            dispersion=0.02,
            seed=seed,
        )
        return sim.counts, sim.samples, sim.truth

    return make
