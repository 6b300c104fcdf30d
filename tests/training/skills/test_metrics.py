import numpy as np
import pytest
from scipy.stats import percentileofscore
from sklearn.metrics import mean_squared_error, roc_auc_score

from training.skills.metrics import estimate, measure, p_better
from training.skills.percentiles import Sketch


def noisy(seed, n=300, noise=1.0):
    random = np.random.default_rng(seed)
    labels = (np.arange(n) % 4 == 0).astype(float)
    return labels, (labels + noise * random.normal(size=n)).round(1)


def test_metrics_match_scikit_learn_with_ties():
    labels, scores = noisy(0)
    assert measure("auc", labels, scores) == pytest.approx(roc_auc_score(labels, scores))
    assert measure("mse", labels, scores) == pytest.approx(mean_squared_error(labels, scores))
    assert np.isnan(measure("auc", np.ones(3), np.arange(3.0)))


@pytest.mark.parametrize("metric", ["auc", "mse"])
def test_the_interval_matches_the_spread_over_fresh_samples(metric):
    spread = np.std([measure(metric, *noisy(seed)) for seed in range(200)])
    found = estimate(metric, *noisy(0))
    assert found.standard_error == pytest.approx(spread, rel=0.25)
    assert found.high - found.low == pytest.approx(3.92 * spread, rel=0.25)


@pytest.mark.parametrize("metric", ["auc", "mse"])
def test_the_paired_test_finds_a_real_lead_and_seldom_a_chance_one(metric):
    labels, scores = noisy(0)
    assert p_better(metric, labels, noisy(1, noise=0.4)[1], scores) < 0.001
    assert p_better(metric, labels, scores, scores) == 1
    alarms = [p_better(metric, labels, noisy(seed)[1], noisy(seed + 500)[1]) < 0.05 for seed in range(200)]
    assert 0.01 <= np.mean(alarms) <= 0.1


@pytest.mark.parametrize(("users", "tolerance"), [(300, 1e-9), (200_000, 0.05)])
def test_percentiles_from_merged_sketches(users, tolerance):
    scores = np.random.default_rng(0).normal(size=users).round(2)
    sketch = Sketch.merge([Sketch.of(part) for part in np.split(scores, [0, users // 10])])
    assert sketch.percentiles(scores[:50]) == pytest.approx(
        percentileofscore(scores, scores[:50], "mean"), abs=tolerance
    )
