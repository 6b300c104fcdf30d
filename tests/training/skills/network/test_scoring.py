from dataclasses import replace

import numpy as np
import pytest

from tests.benchmarks.stock_network import StockNetwork, stock_score
from tests.training.skills.network.examples import PAPER_SIZES, histories_of, random_histories, random_network
from training.skills.network.scoring import attention, score

SAMPLED = {"scoring_sessions": 3, "max_actions": 12, "scoring_draws": 5}


@pytest.mark.parametrize("precision", ["float32", "auto"])
@pytest.mark.parametrize("sizes", [{}, PAPER_SIZES])
def test_batch_composition_never_changes_a_score(precision, sizes):
    network, histories = random_network(precision=precision, **sizes, **SAMPLED), random_histories(60)
    together = score(network, histories)
    shuffled = np.random.default_rng(0).permutation(60)[:25]
    alone = [score(network, histories, [user])[0] for user in range(8)]
    assert together.std() > 0.05
    np.testing.assert_allclose(score(network, histories, shuffled), together[shuffled], atol=1e-5)
    np.testing.assert_allclose(alone, together[:8], atol=1e-5)


def test_a_score_is_the_mean_of_draws_from_the_users_seed():
    network, histories = random_network(context=False, **SAMPLED), random_histories()
    scores = score(network, histories)
    np.testing.assert_allclose(scores, stock_score(StockNetwork(network), histories, np.arange(9)), atol=1e-5)
    assert (score(network, replace(histories, seeds=histories.seeds + 1)) != scores).any()


def test_no_users_get_no_scores():
    assert score(random_network(), random_histories(), []).shape == (0,)


def test_attention_covers_the_whole_history_in_order():
    network, sessions = random_network(**SAMPLED), [[1, 2], [3] * 40, [4], [5, 6, 7]]
    beta, alpha = attention(network, histories_of([[[9]], sessions]), 1)
    assert beta.shape == (4,)
    assert beta.sum() == pytest.approx(1)
    for session, weights in zip(sessions, np.split(alpha, [2, 42, 43]), strict=True):
        assert weights.sum() == pytest.approx(1)
        np.testing.assert_allclose(weights, attention(network, histories_of([[session]]), 0)[1], atol=1e-6)


def test_without_attention_weights_are_even():
    network = random_network(action_attention=False, session_attention=False, max_actions=3)
    beta, alpha = attention(network, histories_of([[[1, 2], [3, 4, 5, 6]]]), 0)
    assert beta == pytest.approx([0.5, 0.5])
    assert alpha == pytest.approx([0.5, 0.5, 0.25, 0.25, 0.25, 0.25])
