"""Threads, processes, Dask, signals and scikit-learn."""

import multiprocessing
import os
import pickle
import signal
import subprocess
import sys
import textwrap
import threading
import time
from concurrent.futures import Executor, ProcessPoolExecutor, ThreadPoolExecutor

import joblib
import numpy as np
import pytest
from distributed import Client, LocalCluster
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV, KFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import riskset as rs
from datasets import load, random_frame
from helpers import assert_close, quiet
from riskset.sklearn import CoxNet, CoxNetCV, CoxPH

FORMULA = "Surv(stop, event) ~ x0 + x1 + x2 + a"
LARGE = random_frame(1, 40_000)


def batch(executor):
    frame = random_frame(1, 900)
    features = np.random.default_rng(0).normal(size=(900, 200))
    chosen = rs.step(rs.coxph(FORMULA, frame))
    return [
        rs.screen(FORMULA, frame, features, executor=executor),
        rs.coxph_many(FORMULA, frame, by=["g", "whole"], executor=executor).tidy(),
        rs.coxph_many([FORMULA, "Surv(stop, event) ~ x3"], frame, executor=executor).glance(),
        rs.validate(chosen, n_boot=40, executor=executor).table,
    ]


def assert_same_batch(executor):
    for found, expected in zip(batch(executor), batch(None), strict=True):
        assert found.equals(expected)


def test_python_threads():
    expected = rs.coxph(FORMULA, LARGE).loglik
    with ThreadPoolExecutor(4) as pool:
        assert set(
            pool.map(lambda k: rs.coxph(FORMULA, LARGE, n_jobs=1 + k % 2).loglik, range(12))
        ) == {expected}
        assert_same_batch(pool)


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_child_processes_after_a_parallel_fit(method):
    expected = rs.coxph(FORMULA, LARGE).loglik
    with ProcessPoolExecutor(1, multiprocessing.get_context(method)) as pool:
        assert pool.submit(rs.coxph, FORMULA, LARGE).result(60).loglik == expected
        assert_same_batch(pool)


def test_joblib():
    fits = joblib.Parallel(2)(joblib.delayed(rs.coxph)(FORMULA, LARGE) for _ in range(2))
    assert {fit.loglik for fit in fits} == {rs.coxph(FORMULA, LARGE).loglik}


class KillsAWorker(Executor):
    """Ends one worker process once some tasks are out."""

    def __init__(self, client):
        self.inner, self.victim, self.count = (
            client.get_executor(),
            min(client.run(os.getpid).values()),
            0,
        )

    def submit(self, function, *arguments):
        self.count += 1
        if self.count == 20:
            os.kill(self.victim, signal.SIGKILL)
        return self.inner.submit(function, *arguments)


@pytest.mark.filterwarnings(
    "ignore::ResourceWarning", "ignore::pytest.PytestUnraisableExceptionWarning"
)
def test_dask_gives_the_local_results_even_if_a_worker_dies():
    options = {
        "n_workers": 2,
        "threads_per_worker": 1,
        "host": "127.0.0.1",
        "dashboard_address": None,
    }
    with (
        LocalCluster(**options, scheduler_kwargs={"dashboard_address": "127.0.0.1:0"}) as cluster,
        Client(cluster) as client,
    ):
        assert_same_batch(client.get_executor())
        unlucky = KillsAWorker(client)
        assert_same_batch(unlucky)
        assert unlucky.victim not in client.run(os.getpid).values()


@pytest.mark.parametrize(
    "call",
    [
        "rs.cv_coxnet(x, y, repeats=500)",
        "rs.cv_coxnet(x, y, repeats=500, n_jobs=1)",
        "rs.validate(rs.coxnet(x, y).at(0.001), n_boot=50_000)",
        "rs.best_subset(rs.coxph(x[:, :30], y), n_best=5000)",
    ],
)
def test_ctrl_c_stops_a_long_run(call):
    script = f"""
        import numpy as np, riskset as rs
        rng = np.random.default_rng(0)
        x, y = rng.normal(size=(2000, 300)), rs.Surv(rng.exponential(size=2000), np.ones(2000))
        try:
            print("started", flush=True)
            {call}
        except KeyboardInterrupt:
            print("stopped", flush=True)
        print(rs.coxph(x, y).converged)
    """
    with subprocess.Popen(
        [sys.executable, "-c", textwrap.dedent(script)], stdout=subprocess.PIPE, text=True
    ) as child:
        child.stdout.readline()
        time.sleep(0.7)
        child.send_signal(signal.SIGINT)
        try:
            assert child.communicate(timeout=30)[0].split() == ["stopped", "True"]
        finally:
            child.kill()


def test_the_progress_bar_shows_only_when_wanted(capsys):
    with quiet():
        rs.cv_coxnet(FORMULA, load("random/1"))
        assert capsys.readouterr().err == ""
        rs.cv_coxnet(FORMULA, load("random/1"), progress=True)
    assert "cv_coxnet: 100%" in capsys.readouterr().err


def test_importing_is_light():
    script = (
        "import sys, riskset; print([m for m in ('scipy', 'matplotlib', 'formulaic', 'tqdm', "
        "'polars') if m in sys.modules])"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "[]"


@pytest.mark.parametrize("structured", [False, True])
def test_scikit_learn_tools(structured):
    frame = random_frame(1, 200)
    x, surv = frame[["x0", "x1", "x2", "x4"]], rs.Surv(frame.stop, frame.event)
    y = np.asarray(surv) if structured else surv
    by_hand = [
        rs.concordance(
            surv[test], rs.coxph(x.iloc[train], surv[train]).predict(x.iloc[test])
        ).estimate
        for train, test in KFold(3).split(x)
    ]
    assert_close(
        cross_val_score(make_pipeline(StandardScaler(), CoxPH()), x, y, cv=3), by_hand, 1e-12
    )

    search = GridSearchCV(CoxNet(alpha=0.5), {"lam": [5, 0.02]}, cv=3, error_score="raise").fit(
        x, y
    )
    assert search.best_params_ == {"lam": 0.02}
    assert_close(search.best_estimator_.coef_, rs.coxnet(x, surv, alpha=0.5).at(0.02).coef, 1e-4)

    tuned = clone(CoxNetCV(n_folds=4, rule="1se")).fit(x, y)
    assert tuned.lam_ == rs.cv_coxnet(x, surv, n_folds=4).lambda_1se
    assert tuned.feature_names_in_.tolist() == list(x.columns)
    assert_close(tuned.predict(x), x @ tuned.coef_, 1e-12)
    assert tuned.predict_survival(x, [1, 2]).shape == (200, 2)
    with pytest.raises(ValueError, match="feature names"):
        tuned.predict(x.iloc[:, ::-1])


def test_an_executor_that_is_shut_down_gives_an_error():
    class Closing(ThreadPoolExecutor):
        """Its one thread is busy, and it shuts down with all the work in its queue."""

        def __init__(self):
            super().__init__(1)
            self.submit(time.sleep, 0.5)
            threading.Timer(0.2, self.shutdown, [False], {"cancel_futures": True}).start()

    fit = rs.coxph(FORMULA, load("random/1"))
    with pytest.raises(RuntimeError, match=r"shut ?down"):
        rs.validate(fit, n_boot=20, executor=Closing())


def test_workers_get_only_the_columns_that_they_use():
    sent = []

    class Recording(ThreadPoolExecutor):
        def submit(self, *task):
            sent.append(pickle.dumps(task))
            return super().submit(*task)

    frame = random_frame(1, 300).assign(name=lambda d: "secret" + d.index.astype(str))
    with Recording(1) as executor:
        rs.screen(FORMULA, frame, ["x3"], executor=executor)
        rs.coxph_many(FORMULA, frame, by="g", executor=executor)
        rs.coxph_many([FORMULA], frame, executor=executor)
        rs.validate(rs.step(rs.coxph(FORMULA, frame)), n_boot=4, executor=executor)
    assert len(sent) >= 4
    assert not any(b"secret" in task for task in sent)
