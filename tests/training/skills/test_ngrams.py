from collections import Counter

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.preprocessing import normalize

from tests.benchmarks.ngram_peers import ngrams, vectorizer
from tests.training.skills.logs import histories_of, terms_of
from training.skills.ngrams import Frequencies, count_ngrams, l1, order_of, spell

USERS = st.lists(st.lists(st.text("abcdef", min_size=1, max_size=8), min_size=1, max_size=4), min_size=1, max_size=6)


@settings(max_examples=30)
@given(USERS, st.integers(1, 30))
def test_weights_match_scikit_learn_in_chunks_of_any_size(users, chunk):
    users = [*users, users[0]]
    histories, vocabulary = histories_of(users)
    terms = terms_of(histories)
    counts = terms.select(map(count_ngrams, histories.chunks(chunk)))

    peer = vectorizer()
    expected = peer.fit_transform(users).toarray()
    columns = [peer.vocabulary_[tuple(spell(key, vocabulary))] for key in terms.keys]
    assert sorted(columns) == list(range(expected.shape[1]))
    assert terms.tfidf(counts).toarray() == pytest.approx(expected[:, columns], abs=1e-6)
    plain = CountVectorizer(analyzer=ngrams, vocabulary=peer.vocabulary_).transform(users)
    assert l1(counts).toarray() == pytest.approx(normalize(plain, "l1").toarray()[:, columns], abs=1e-6)


def test_ngrams_cross_neither_sessions_nor_unknown_actions():
    histories, vocabulary = histories_of([["ab", "c?ab"]])
    keys, counts = count_ngrams(histories)
    found = {"".join(spell(key, vocabulary)): count for key, count in zip(keys, counts.toarray()[0], strict=True)}
    assert found == {"a": 2, "b": 2, "c": 1, "ab": 2}
    assert Counter(order_of(keys).tolist()) == {1: 3, 2: 1}


def test_frequencies_add_up_and_keep_the_commonest():
    parts = [Frequencies(np.array([7, 3]), np.array([1, 4])), Frequencies(np.array([9, 7]), np.array([2, 2]))]
    keys, users = Frequencies.total(parts).commonest(2)
    assert (keys.tolist(), users.tolist()) == ([3, 7], [4, 3])
