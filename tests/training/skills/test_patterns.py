from dataclasses import replace

import numpy as np

from tests.training.skills.logs import SECOND, histories_of
from training.skills.activity import activity
from training.skills.patterns import early_pieces, late_pieces, openings, pauses, pieces_of


def shared(pattern, users, **options):
    """How many terms the first two users have in common."""
    counts = pattern(*histories_of(users, **options)).counts.toarray()
    return (counts[0] * counts[1] > 0).sum()


def test_openings_are_shared_as_far_as_sessions_start_alike():
    assert shared(openings, [["abcd"], ["abdd"]]) == 2
    assert shared(openings, [["abcd"], ["bbcd"]]) == 0


def test_pieces_are_words_of_long_names_and_characters_of_codes():
    assert pieces_of("layer.newMask") == {"layer.newMask", "layer", "new", "Mask"}
    assert {"N", "x", "f6", "<Nxf6>"} <= pieces_of("Nxf6")


def test_related_actions_share_pieces_at_the_same_place_only():
    users, actions = [[["layer_create"]], [["layer_delete", "open_document"]]], ["layer_create", "layer_delete"]
    assert shared(early_pieces, users, actions=actions) == 1
    assert shared(late_pieces, users, actions=actions) == 0


def test_pauses_switch_off_where_times_are_equal():
    assert shared(pauses, [["ab"], ["ab"]]) == 1
    assert pauses(*histories_of([["ab"], ["ab"]], gap=0)).counts.shape == (2, 0)


def test_activity_sees_pace_and_rhythm_but_no_dates():
    histories, _ = histories_of([["abb", "c"], ["a"]])
    assert np.isfinite(activity(histories)).all()
    assert activity(histories)[:, :3].tolist() == [[2, 4, 2], [1, 1, 1]]
    assert np.array_equal(activity(replace(histories, starts=histories.starts + 70 * 86_400)), activity(histories))
    assert not np.array_equal(activity(replace(histories, starts=histories.starts * 9)), activity(histories))
    assert not np.array_equal(activity(histories_of([["abb", "c"], ["a"]], gap=9 * SECOND)[0]), activity(histories))
