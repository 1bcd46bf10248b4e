import os
import signal
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import pybayseq
from pybayseq import study
from pybayseq.errors import UsageError
from pybayseq.evaluation import load
from pybayseq.evaluation.runs import Run, measure

SMALL = {"methods": ["bayseq", "loglinear"], "features": 400, "runs": 3, "replicates": 3}


def assert_same(first, second):
    for name, value in vars(first).items():
        if isinstance(value, pd.DataFrame):
            pd.testing.assert_frame_equal(getattr(second, name), value, check_exact=True)
        else:
            assert getattr(second, name) == value


def test_a_run_scores_the_fit_that_a_user_would_get():
    settings = {"design": "random-dispersion", "features": 1000, "rates": [1e-3], "seed": 3}
    sim, found = pybayseq.simulate(**settings), measure(Run(settings, ("loglinear",)))
    fit = pybayseq.fit(
        sim.counts, sim.samples, group="condition", method="loglinear", library_sizes="library_size"
    )
    false = np.cumsum(~sim.truth["changed"][fit.top().index].to_numpy())
    np.testing.assert_array_equal(found["false any loglinear"], false[:200])
    assert found["scores any loglinear"][0] == false[199]


def test_every_design_of_the_papers_is_scored():
    result = study(methods=["bayseq", "edger", "loglinear"], features=400, runs=2)
    assert list(result.settings["design"].value_counts(sort=False)) == [4, 3, 2, 3]
    three = result.curves[result.curves["setting"] == "three-groups replicates=5"]
    assert three.groupby("method")["target"].nunique().to_dict() == {
        "bayseq": 3,
        "edger": 1,
        "loglinear": 3,
    }
    best = three[(three["method"] == "bayseq") & (three["selected"] == 10)]
    assert best["false"].max() < 5  # chance would give 8 or more
    scores = result.scores.set_index(["setting", "method"])
    auc = scores["auc"].filter(like="fixed").unstack()
    assert (auc.diff().dropna() < 0).all(axis=None)  # harder as dispersion grows
    overlaps = result.overlaps[result.overlaps["setting"] == "four-samples changed=0.5"]
    assert overlaps["features"].sum() == 400
    true = overlaps["features"][overlaps["edger"] & overlaps["changed"]].sum() / 200
    assert true == pytest.approx(scores.loc[("four-samples changed=0.5", "edger"), "true_rate"])
    assert list(result.example["setting"].unique()) == ["random-dispersion replicates=5 fold=8"]


def test_a_setting_gets_the_same_data_in_any_study():
    alone = study("random-dispersion", **SMALL | {"methods": "loglinear", "fold": 8.0})
    among = study(["three-groups", "random-dispersion"], **SMALL, threads=1)
    assert len(alone.scores.merge(among.scores)) == len(alone.scores) == 1
    assert alone.scores["top_false_se"].item() > 0


def test_thinning_is_the_design_for_real_counts(deep):
    counts, samples, _ = deep(replicates=8)
    real = {"counts": counts, "samples": samples, "group": "condition", "within": "A"}
    result = study(methods="loglinear", runs=2, fold=[1.2, 8], **real)
    assert list(result.settings.index) == ["thinning fold=1.2", "thinning fold=8"]
    assert result.scores["auc"][0] < 0.8 < 0.95 < result.scores["auc"][1]


@pytest.mark.parametrize(("change", "left"), [({}, 2), ({"seed": 1}, 6), ({"rates": [1e-4]}, 6)])
def test_an_interrupted_study_resumes_from_its_own_runs_only(tmp_path, change, left):
    def interrupt(step, done, total):
        if done == 4:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        study("random-dispersion", **SMALL, out=tmp_path, progress=interrupt)
    with pytest.raises(pybayseq.InputError, match="no finished results"):
        load(tmp_path)
    calls, keywords = [], SMALL | change
    study("random-dispersion", **keywords, out=tmp_path, progress=lambda *x: calls.append(x))
    assert len(calls) == left
    assert_same(study("random-dispersion", **keywords), load(tmp_path))
    assert (tmp_path / ".pybayseq-study-runs").exists() == bool(change)


@pytest.mark.parametrize(
    "keywords",
    [
        {"designs": "four-samples", "replicates": 3},
        {"designs": "nope"},
        {"designs": "thinning"},
        {"replicates": [2, 2.5]},
        {"fold": []},
        {"runs": 0},
        {"methods": []},
    ],
)
def test_bad_settings_are_refused_before_any_work(keywords):
    with pytest.raises(UsageError):
        study(**keywords, progress=lambda *_: pytest.fail("a run was made"))


def test_a_dask_cluster_gives_the_local_result_even_if_a_worker_is_lost(tmp_path, monkeypatch):
    distributed = pytest.importorskip("distributed")
    monkeypatch.setenv("PYTHONPATH", str(Path(pybayseq.__file__).parents[1]))
    keywords = SMALL | {"designs": "random-dispersion", "runs": 30}
    local = study(**keywords)
    with (
        distributed.LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            host="127.0.0.1",
            dashboard_address=None,
            scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
            local_directory=tmp_path,
        ) as cluster,
        distributed.Client(cluster, set_as_default=False) as client,
    ):
        assert_same(local, study(**keywords, scheduler=cluster.scheduler_address))
        workers, unfinished = client.run(os.getpid), []
        assert len(set(workers.values()) - {os.getpid()}) == 2

        def lose_a_worker(step, done, total):
            if done == 2:
                busy = client.processing()
                address = max(busy, key=lambda x: len(busy[x]))
                unfinished.extend(busy[address])
                os.kill(workers[address], signal.SIGTERM)

        address = cluster.scheduler_address
        assert_same(local, study(**keywords, scheduler=address, progress=lose_a_worker))
        assert unfinished
        assert set(workers) - set(client.nthreads())
