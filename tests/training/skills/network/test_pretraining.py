import json
from dataclasses import replace

import numpy as np
import pytest
import torch

from tests.training.skills.network.examples import (
    DEVICES,
    TINY,
    everyone,
    histories_of,
    ordered_histories,
    random_histories,
)
from training.skills.network.batches import make_batch
from training.skills.network.encoder import Mode, name_pieces
from training.skills.network.model import Network
from training.skills.network.pretraining import Pretrained, embed, pretrain
from training.skills.network.scoring import score
from training.skills.network.trainer import fit

NAMES = ["", *["open", "crop", "blur", "blur_more", "undo", "save", "text", "zoom", "move", "fill", "heal"]]
SETTINGS = replace(TINY, hidden_size=24, effort=0.5)
CYCLES = histories_of([[[1, 2, 3, 4] * 3]] * 200)


@pytest.fixture(scope="module")
def pretrained():
    return pretrain(CYCLES, NAMES, SETTINGS)[0]


def surprise(pretrained, session):
    """(actions, 2) At the next and the previous action."""
    histories = histories_of([[session]])
    batch = make_batch(histories, everyone(histories), pretrained.encoder.n_context, neighbours=True)
    return pretrained.surprise(pretrained.encoder(batch, Mode()), batch)[batch.packing.live]


def test_both_directions_are_surprised_just_where_a_habit_breaks(pretrained):
    assert surprise(pretrained, [1, 2, 3, 4] * 3).mean() < 0.2
    broken = surprise(pretrained, [1, 2, 3, 4, 1, 9, 3, 4, 1, 2, 3, 4])
    assert broken.argmax(dim=0).tolist() == [4, 6]


@pytest.mark.parametrize("device", DEVICES)
def test_neither_direction_sees_what_it_predicts(device):
    _, checks = pretrain(random_histories(400), NAMES, replace(SETTINGS, effort=0.2, device=device))
    assert checks[-1].train_loss == pytest.approx(np.log(len(NAMES)), rel=0.1)


def test_a_later_night_continues_in_fewer_steps_and_leaves_its_start_alone(pretrained):
    before = embed(pretrained, CYCLES, [0])
    _, fresh = pretrain(CYCLES, NAMES, replace(SETTINGS, effort=0.1))
    _, later = pretrain(CYCLES, NAMES, replace(SETTINGS, effort=0.1), start=pretrained)
    assert later[-1].step < fresh[-1].step
    assert later[0].train_loss < 0.2 < fresh[-1].train_loss
    assert (embed(pretrained, CYCLES, [0]) == before).all()


def test_actions_are_matched_by_name_when_the_vocabulary_changes(pretrained):
    names = ["", "brand_new", *NAMES[:0:-1]]
    session = [1, 2, 0, 4, 7]
    renumbered = [names.index(NAMES[action]) for action in session]
    moved = pretrained.for_actions(names)
    torch.testing.assert_close(surprise(moved, renumbered), surprise(pretrained, session))
    assert surprise(moved, [1, 1]).isfinite().all()


def test_like_names_share_pieces():
    blur, blur_more, save = (set(row) - {0} for row in name_pieces(["blur", "blur_more", "save"]).tolist())
    assert len(blur & blur_more) > 3 > len(blur & save)


def test_embeddings_survive_saving_and_do_not_depend_on_the_batch(pretrained):
    histories = random_histories()
    config, arrays = pretrained.to_arrays()
    loaded = Pretrained.from_arrays(json.loads(json.dumps(config)), arrays)
    together = embed(pretrained, histories)
    assert together.shape == (9, 150)
    assert embed(pretrained, histories, []).shape == (0, 150)
    np.testing.assert_allclose(embed(loaded, histories, [5, 2]), together[[5, 2]], atol=1e-5)


def test_embeddings_keep_early_middle_and_late_apart(pretrained):
    session = [1, 2, 3, 4, 1, 2, 3, 4, 1, 2, 9, 4]
    thirds = embed(pretrained, histories_of([[session]])).reshape(3, -1)[:, -2:]
    np.testing.assert_allclose(thirds, surprise(pretrained, session).detach().view(3, 4, 2).mean(dim=1), atol=1e-5)


def test_fitting_starts_from_the_encoder_and_leaves_it_alone(pretrained):
    histories, labels = ordered_histories()
    before = pretrained.encoder.hidden_weights.clone()
    network, _ = fit(
        histories, labels, np.arange(200), [], len(NAMES), True, replace(TINY, steps=2), encoder=pretrained
    )
    assert 0 < (network.encoder.hidden_weights - before).abs().max() < 0.02
    assert pretrained.encoder.hidden_weights.equal(before)
    assert (score(Network.from_arrays(*network.to_arrays()), histories) == score(network, histories)).all()
