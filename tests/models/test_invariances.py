import pickle

import numpy as np
import pandas as pd
import pytest
from scipy.sparse import csr_array

import riskset as rs
from datasets import load, random_frame
from helpers import assert_close
from optimality import worst_violation

FORMULA = "Surv(start, stop, event) ~ x0 + x1 + a + strata(g) + offset(off) + cluster(id)"
NEW = {"x0": [0.5, -1], "x1": [1, 0], "a": ["q", "p"], "g": ["v", "u"], "off": [0, 1]}


def everything(frame, new=NEW, **options):
    fit = rs.coxph(FORMULA, frame, **{"weights": "share", **options})
    curves = fit.survfit(new).tidy([1, 3])[["estimate", "std_error"]]
    parts = [
        fit.coef / fit.se,
        fit.loglik,
        curves,
        rs.concordance(fit).estimate,
        rs.cox_zph(fit, "identity").table,
    ]
    return np.concatenate([np.ravel(part) for part in parts])


@pytest.fixture(params=range(6))
def frame(request):
    return load(f"random/{request.param}")


def test_row_order(frame):
    assert_close(everything(frame.sample(frac=1, random_state=0)), everything(frame), 1e-8)


@pytest.mark.parametrize(("shift", "scale"), [(1e6, 1), (0, 1e-12), (0, 1e12)])
def test_shifting_and_scaling_a_column(frame, shift, scale):
    new = {**NEW, "x0": [shift + scale * x for x in NEW["x0"]]}
    assert_close(
        everything(frame.assign(x0=shift + scale * frame.x0), new), everything(frame), 1e-7
    )


def test_weight_zero_is_deletion(frame):
    kept = frame.index % 4 > 0
    assert_close(everything(frame.assign(share=frame.share * kept)), everything(frame[kept]), 1e-9)
    assert_close(everything(frame, subset=kept), everything(frame[kept]), 1e-9)


def test_splitting_intervals(frame):
    middle = (frame.start + frame.stop) / 2
    pieces = pd.concat([frame.assign(stop=middle, event=0), frame.assign(start=middle)])
    assert_close(everything(pieces), everything(frame), 1e-8)


@pytest.mark.parametrize("factor", [1e-12, 1e12])
def test_scaling_the_weights(frame, factor):
    def tables(**options):
        for scale in (factor, 1):
            yield rs.coxph(FORMULA, frame, weights=frame.share * scale, **options).tidy()

    # The scale shifts the log-likelihood, so by default the two fits can stop a step apart.
    found, expected = tables()
    signed = ["estimate", "statistic", "conf_low", "conf_high"]
    assert_close(found[signed], expected[signed], 1e-7, floor=1e-7)
    assert_close(found["std_error"], expected["std_error"], 1e-7)
    found, expected = tables(tol=1e-12)
    assert_close(found.iloc[:, 1:], expected.iloc[:, 1:], 1e-7)


@pytest.mark.parametrize(("shift", "scale"), [(1.7e9, 1000), (0, 1e-12), (-50, 1)])
def test_times_matter_only_through_their_order(frame, shift, scale):
    moved = frame.assign(start=shift + scale * frame.start, stop=shift + scale * frame.stop)
    assert_close(rs.coxph(FORMULA, moved).coef, rs.coxph(FORMULA, frame).coef, 1e-12)


def test_whole_weights_are_copies_under_breslow(frame):
    copies = frame.loc[frame.index.repeat(frame.whole)]
    assert_close(
        rs.coxph(FORMULA, frame, ties="breslow", weights="whole").vcov,
        rs.coxph(FORMULA, copies, ties="breslow").vcov,
        1e-8,
    )


def test_keywords_mean_what_specials_do(frame):
    formula = "Surv(start, stop, event) ~ x0 + x1 + a"
    by_name = rs.coxph(formula, frame, strata="g", offset="off", cluster="id")
    by_array = rs.coxph(
        formula, frame, strata=frame.g.to_numpy(), offset=list(frame.off), cluster=frame.id
    )
    special = rs.coxph(FORMULA, frame)
    assert_close(by_name.predict(NEW, se=True), special.predict(NEW, se=True), 1e-12)
    assert_close(
        by_array.predict(NEW, se=True, strata=NEW["g"], offset=NEW["off"]),
        special.predict(NEW, se=True),
        1e-12,
    )
    with pytest.raises(rs.DataError, match="need offset="):
        by_array.predict(NEW, strata=NEW["g"])


@pytest.mark.parametrize("seed", [0, 2])
def test_thread_count_changes_no_bit(seed):
    frame = random_frame(seed, 60_000)

    def results(n_jobs):
        fit = rs.coxph("Surv(start, stop, event) ~ x0 + x1 + x2 + x3 + a", frame, n_jobs=n_jobs)
        cv = rs.cv_coxnet(
            "Surv(stop, event) ~ x0 + x1 + x2 + x3",
            frame,
            n_folds=3,
            lambdas=[0.1, 0.01, 0],
            n_jobs=n_jobs,
        )
        parts = [
            fit.vcov,
            fit.coef,
            rs.step(fit, n_jobs=n_jobs).history["aic"],
            cv.mean,
            cv.path.coefs,
        ]
        return np.concatenate([np.ravel(part) for part in parts]).tolist()

    assert results(1) == results(2)


def test_many_event_times_are_summed_in_slabs():
    """More rows of M than one slab holds, against the sum over separate strata."""
    rng, n = np.random.default_rng(0), 40_000
    x, stop, strata = rng.normal(size=(n, 23)), rng.exponential(size=n), rng.integers(8, size=n)
    y = rs.Surv(stop * rng.uniform(size=n) / 2, stop, np.ones(n))

    def information(rows, **options):
        return np.linalg.inv(
            rs.coxph(x[rows], y[rows], init=np.full(23, 0.05), max_iter=0, **options).vcov
        )

    assert_close(
        information(slice(None), strata=strata),
        sum(information(strata == k) for k in range(8)),
        1e-7,
    )


def test_results_pickle_and_cannot_be_changed(frame):
    fit = rs.coxph(FORMULA, frame)
    coef = fit.coef
    coef.iloc[0] = 9
    with pytest.raises(AttributeError):
        fit.loglik = 0
    with pytest.raises(ValueError, match="read-only"):
        fit.y.stop[0] = 1
    copy = pickle.loads(pickle.dumps(fit))
    assert fit.coef.iloc[0] != 9
    assert str(copy.summary()) == str(fit.summary())
    assert_close(
        copy.update("~ . + x2").residuals("dfbetas"),
        fit.update("~ . + x2").residuals("dfbetas"),
        1e-12,
    )


def test_a_matrix_fit_keeps_its_own_copy(frame):
    x = frame[["x0", "x1", "x2"]].to_numpy(copy=True)
    fit, original = rs.coxph(x, rs.Surv(frame.stop, frame.event)), x.copy()
    x[:] = 0
    assert np.array_equal(fit.x, original)
    for model in (fit, pickle.loads(pickle.dumps(fit))):
        assert_close(
            model.update("~ . - x1").coef,
            rs.coxph("Surv(stop, event) ~ x0 + x2", frame).coef,
            1e-12,
        )


@pytest.mark.parametrize("gap", [1e4, 2.0**40])
def test_a_constant_in_each_stratum_changes_nothing(frame, gap):
    # On a binary grid, so that adding the gap loses no digit.
    frame["x0"] = (frame.x0 * 64).round() / 64
    moved, new = (d.assign(x0=d.x0 + gap * (d.g == "v")) for d in (frame, pd.DataFrame(NEW)))
    # A curve's predictor is as large as the gap, and has that much rounding error.
    assert_close(everything(moved, new), everything(frame), 1e-9 + 1e-15 * gap)
    fit, near = rs.coxph(FORMULA, moved), rs.coxph(FORMULA, frame)
    assert_close([fit.coef, fit.se], [near.coef, near.se], 1e-9)
    assert_close(fit.residuals("dfbeta"), near.residuals("dfbeta"), 1e-9, floor=1e-14)
    assert fit.x["x0"].equals(moved.x0)
    assert_close(fit.predict(reference="zero"), fit.x @ fit.coef + moved.off, 1e-12)
    found, expected = fit.predict(se=True), near.predict(se=True)
    assert_close(found["fit"], expected["fit"], 1e-9 + 1e-15 * gap, floor=1e-15 * gap)
    assert_close(found["se"], expected["se"], 1e-9 + 1e-15 * gap)
    found, expected = (
        rs.screen("Surv(stop, event) ~ x1 + strata(g)", d, ["x0"]) for d in (moved, frame)
    )
    assert_close(found[["coef", "se"]], expected[["coef", "se"]], 1e-9)


@pytest.mark.parametrize("storage", [np.asarray, csr_array])
def test_far_strata_in_dense_and_sparse_matrices(frame, storage):
    x, y = frame[["x0", "x1"]].to_numpy(), rs.Surv(frame.stop, frame.event)
    moved = x + np.outer(frame.g == "v", [1e8, 0])
    fit, near = rs.coxph(storage(moved), y, strata=frame.g), rs.coxph(x, y, strata=frame.g)
    assert_close([fit.coef, fit.se], [near.coef, near.se])
    assert np.array_equal(fit.update("~ .").x, moved)
    # The penalty is on the scale of the column as it was given.
    moved = x + np.outer(frame.g == "v", [1e4, 0])
    path = rs.coxnet(storage(moved), y, strata=frame.g, lambdas=np.geomspace(0.1, 1e-6, 8))
    assert path.coefs.iloc[0, -1] != 0
    assert worst_violation(path, moved, y, strata=frame.g) <= 1e-4
