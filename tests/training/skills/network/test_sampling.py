import numpy as np

from tests.training.skills.network.examples import everyone, histories_of, random_histories


def test_draws_take_distinct_sessions_of_the_user_and_stay_inside_them():
    histories = random_histories(40)
    sample = everyone(histories, max_sessions=3, max_actions=10, draws=4)
    sessions, starts, lengths = sample.windows
    firsts, ends = histories.session_offsets[sessions], histories.session_offsets[sessions + 1]
    assert (lengths == np.minimum(ends - firsts, 10)).all()
    assert (firsts <= starts).all()
    assert (starts + lengths <= ends).all()
    for row, members in enumerate(sample.members):
        own = set(range(*histories.user_offsets[row // 4 : row // 4 + 2]))
        taken = set(sessions[members[members >= 0]])
        assert taken <= own
        assert len(taken) == min(len(own), 3)


def test_every_session_and_start_is_equally_likely():
    sample = everyone(histories_of([[[1] * 5] * 4]), max_sessions=2, max_actions=3, draws=6000)
    counts = np.bincount(sample.windows.starts, minlength=20).reshape(4, 5)
    np.testing.assert_allclose(counts[:, :3], 1000, rtol=0.12)


def test_draws_share_whole_sessions():
    sample = everyone(histories_of([[[1, 2], [3]]]), draws=5)
    assert sample.members.tolist() == [[0, 1]] * 5
    assert sample.windows.lengths.tolist() == [2, 1]
