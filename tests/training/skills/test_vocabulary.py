import numpy as np

from tests.training.skills.logs import DAY, SECOND, histories_of, table_of
from training.skills.histories import Histories
from training.skills.splits import FOLDS, TEST, fit_and_stop, folds_of
from training.skills.vocabulary import window


def spelled(sessions):
    return [(row["user_id"], "".join(row["actions"])) for row in sessions.to_pylist()]


def test_sessions_become_flat_arrays():
    histories, _ = histories_of([["ab", "?"], ["cca"]])
    assert histories.actions.tolist() == [1, 2, 0, 3, 3, 1]
    assert histories.gaps.tolist() == [0, 1, 0, 0, 1, 1]
    assert histories.session_offsets.tolist() == [0, 2, 3, 6]
    assert histories.user_offsets.tolist() == [0, 2, 3]
    assert histories.starts.tolist() == [0, 86_400, 0]


def test_users_can_be_taken_apart_and_joined_again():
    histories, _ = histories_of([["ab", "c"], ["d"], ["ef", "a", "bb"]])
    again = Histories.concat(list(histories.take(np.array([2, 0, 1])).chunks(2))).take(np.array([1, 2, 0]))
    for name, array in vars(histories).items():
        assert np.array_equal(getattr(again, name), array)


def test_a_window_cuts_inside_sessions_and_drops_emptied_ones():
    sessions = table_of([["ab", "cde", "f"], ["aa"]])
    assert spelled(window(sessions, until=DAY + 2 * SECOND)) == [("u0", "ab"), ("u0", "cd"), ("u1", "aa")]
    assert spelled(window(sessions, until=np.array([1, 1, 1, 0]))) == [("u0", "a")]


def test_a_look_back_counts_from_each_users_own_last_event():
    sessions = table_of([["ab", "cde", "f"], ["aa"]])
    assert spelled(window(sessions, days=1)) == [("u0", "de"), ("u0", "f"), ("u1", "aa")]
    assert spelled(window(sessions, until=DAY, days=1)) == [("u0", "ab"), ("u1", "aa")]


def test_no_user_is_fitted_or_stopped_on_by_their_own_fold():
    seeds = np.random.default_rng(0).integers(2**64, size=2000, dtype=np.uint64)
    assert 0.08 < (folds_of(seeds) == TEST).mean() < 0.12
    seeds = seeds[folds_of(seeds) != TEST]
    for fold in range(FOLDS):
        fitted, stopped = fit_and_stop(seeds, fold)
        assert sorted([*fitted, *stopped]) == np.flatnonzero(folds_of(seeds) != fold).tolist()
