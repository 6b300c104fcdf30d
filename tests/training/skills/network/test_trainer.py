from dataclasses import replace

import numpy as np
import pytest
import torch

from tests.training.skills.network.examples import DEVICES, N_ACTIONS, TINY, ordered_histories, random_histories
from training.skills.network.scoring import score
from training.skills.network.settings import PRESETS
from training.skills.network.trainer import fit, planned_steps

QUICK = replace(TINY, steps=100, learning_rate=0.03, batch_size=16, session_loss=1)
TRAIN, STOP, TEST = np.split(np.arange(200), [120, 160])


def fitted(settings=QUICK, pairwise=True, labels=None, stop=STOP, **options):
    histories, true_labels = ordered_histories()
    labels = true_labels if labels is None else labels
    network, checks = fit(histories, labels, TRAIN, stop, N_ACTIONS, pairwise, settings, **options)
    return network, checks, score(network, histories)


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("precision", ["float32", "auto"])
def test_ranking_learns_what_only_order_shows(precision, device):
    *_, scores = fitted(replace(QUICK, precision=precision, device=device))
    assert scores[TEST][1::2].min() > scores[TEST][::2].max()


@pytest.mark.parametrize("device", DEVICES)
def test_regression_scores_on_the_labels_scale(device):
    labels = 1500 + 400 * ordered_histories()[1]
    *_, scores = fitted(replace(QUICK, device=device), pairwise=False, labels=labels)
    assert np.abs(scores - labels)[TEST].mean() < 50


def test_noise_stops_early_and_the_best_network_is_kept():
    labels = np.random.default_rng(0).normal(size=200)
    _, checks, scores = fitted(replace(QUICK, steps=200, patience=3, dropout=0.0), pairwise=False, labels=labels)
    best = min(checks, key=lambda check: check.stop_loss)
    assert checks[-1].step == best.step + 3 * 20 < 200
    assert np.square(scores - labels)[STOP].mean() / labels[TRAIN].var() == pytest.approx(best.stop_loss, rel=1e-4)


@pytest.mark.parametrize("stop", [[], STOP[::2]], ids=["nobody", "one class"])
def test_with_nothing_to_stop_on_every_step_is_taken(stop):
    heard = []
    _, checks, _ = fitted(replace(QUICK, steps=7), stop=stop, on_step=lambda *progress: heard.append(progress))
    assert heard == [(step, 7) for step in range(1, 8)]
    assert np.isnan(checks[-1].stop_loss)


@pytest.mark.parametrize("device", DEVICES)
def test_a_seed_gives_one_model_on_any_number_of_threads(device):
    histories, labels, threads = random_histories(40, 20, 60), np.arange(40.0), torch.get_num_threads()

    def scores(seed, n_threads):
        torch.set_num_threads(n_threads)
        settings = replace(QUICK, steps=4, seed=seed, precision="auto", device=device)
        network, _ = fit(histories, labels, np.arange(40), [], N_ACTIONS, False, settings)
        assert torch.get_num_threads() == n_threads
        torch.set_num_threads(threads)
        return score(network, histories).tolist()

    assert scores(1, 1) == scores(1, 2) != scores(2, 1)


def test_other_users_labels_are_never_read():
    labels, short = ordered_histories()[1], replace(QUICK, steps=5)
    hidden = np.where(np.isin(np.arange(200), TEST), np.nan, labels)
    assert (fitted(short, False, labels)[2] == fitted(short, False, hidden)[2]).all()


@pytest.mark.parametrize("tune", [False, True])
def test_given_embeddings_are_fixed_or_tuned(tune):
    given = np.random.default_rng(0).normal(size=(N_ACTIONS, 6)).astype(np.float32)
    network, *_ = fitted(replace(QUICK, steps=3, tune_embeddings=tune), embeddings=given)
    moved = np.abs(network.encoder.embeddings.detach().numpy() - given).max()
    assert 0 < moved < 0.2 if tune else moved == 0


def test_ranking_needs_both_classes():
    with pytest.raises(ValueError, match="exactly two values"):
        fitted(labels=np.ones(200))


def test_steps_follow_the_datas_size_and_effort():
    compact = PRESETS["compact"]
    assert planned_steps(compact, 100) < planned_steps(compact, 10_000) < planned_steps(compact, 1_000_000) < 20_000
    assert planned_steps(replace(compact, effort=0.5), 100) == planned_steps(compact, 100) / 2
    assert planned_steps(PRESETS["paper"], 100) == 4000
