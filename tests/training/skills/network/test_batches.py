from dataclasses import replace

import numpy as np
import pytest

from tests.training.skills.network.examples import N_ACTIONS, TINY, everyone, histories_of, random_histories
from training.skills.network.batches import gaps_vary, make_batch
from training.skills.network.scoring import score
from training.skills.network.trainer import fit


@pytest.mark.parametrize(
    ("gaps", "expected"),
    [([0, 0, 0, 0], False), ([0, 1, 1, 1], False), ([0, 1, 30, 4], True)],
    ids=["dates only", "a fixed beat", "real times"],
)
def test_gaps_count_only_where_they_vary(gaps, expected):
    assert gaps_vary(histories_of([[[1, 2, 3, 4]] * 50], gaps * 50)) is expected


def test_a_network_fitted_without_times_ignores_them():
    timed = random_histories()
    untimed = replace(timed, gaps=0 * timed.gaps)
    network, _ = fit(untimed, np.arange(9), np.arange(9), [], N_ACTIONS, False, replace(TINY, steps=3))
    assert (score(network, timed) == score(network, untimed)).all()


@pytest.mark.parametrize("signal", ["gaps", "sessions"])
def test_context_shows_what_the_paper_cannot_see(signal):
    labels = np.arange(40) % 2
    if signal == "gaps":
        histories = histories_of([[[1, 2, 3]]] * 40, np.outer(1 + 9 * labels, [0, 1, 1]).ravel())
    else:
        histories = histories_of([[[1, 2, 3]] * (2 + 3 * label) for label in labels])

    def error(context):
        settings = replace(TINY, context=context, steps=60, learning_rate=0.03)
        network, _ = fit(histories, labels, np.arange(40), [], N_ACTIONS, False, settings)
        return np.abs(score(network, histories) - labels).mean()

    assert error(context=True) < 0.2 < 0.45 < error(context=False)


def test_neighbours_reach_past_a_window_but_not_past_its_session():
    histories = histories_of([[[1, 2, 3, 4], [5]]])
    batch = make_batch(histories, everyone(histories, max_actions=2, draws=30), 0, neighbours=True)
    live = batch.packing.live
    seen = set(zip(batch.actions[batch.tokens[live]].tolist(), *batch.neighbours[live].T.tolist(), strict=True))
    assert seen == {(1, 2, -1), (2, 3, 1), (3, 4, 2), (4, -1, 3), (5, -1, -1)}
