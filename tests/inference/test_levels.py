"""Quick, seeded runs of the simulations: under a true null, the defaults hold their level."""

import numpy as np
import pandas as pd
import pytest

import riskset as rs
from simulations import DESIGNS, model_rates, null_screen, screen_rates


@pytest.mark.parametrize("design", DESIGNS)
def test_tests_of_a_model(design):
    """Ignoring the clusters or the weights gives 40% to 95%, and over 57% for step."""
    rates = model_rates(design, 200)
    assert rates.drop("step").max() <= 0.10, rates
    # Ten clusters make the score test cautious, and the design effects of step noisy.
    is_few = design == "ten clusters"
    assert rates.drop(["cox_zph"] * is_few).min() >= 0.015
    assert 0.08 < rates["step"] < (0.3 if is_few else 0.24)


@pytest.mark.parametrize("is_clustered", [False, True])
@pytest.mark.parametrize("carriers", [5, 20, 400])
def test_screen(carriers, is_clustered):
    rates = screen_rates(carriers, is_clustered, 30)
    assert 0.01 < rates["p < 0.05"] < 0.062
    assert rates["p < 0.001"] < 0.003
    assert rates["any q < 0.05"] < 0.15


@pytest.mark.parametrize("is_clustered", [False, True])
def test_no_rare_null_feature_is_discovered(is_clustered):
    table = null_screen(0, 10, 2000, is_clustered, n=20_000, event_share=0.01)
    assert table["p_wald"].min() < 1e-4
    assert table["q"].notna().all()
    assert table["q"].min() > 0.05


@pytest.mark.parametrize("cluster", [None, "id"])
def test_a_rare_feature_with_an_effect_is_discovered(cluster):
    rng = np.random.default_rng(0)
    features = (rng.random((4000, 200)) < 0.01).astype(np.int8)
    failure = rng.exponential(np.exp(-2.5 * features[:, 7]))
    frame = pd.DataFrame({"time": failure.clip(max=0.1), "event": failure < 0.1})
    frame["id"] = frame.index // 2
    table = rs.screen("Surv(time, event) ~ 1", frame, features, cluster=cluster)
    assert np.flatnonzero(table["q"] < 0.05).tolist() == [7]
