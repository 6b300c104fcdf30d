"""Small histories for the tests."""

from functools import cache

import numpy as np
import pyarrow as pa

from pipeline.demo.usage import simulate
from training.sessions import Rules, cut_sessions
from training.skills.embeddings import fit_a2v, fit_util2vec
from training.skills.features import Representation
from training.skills.ngrams import Frequencies, Terms, count_ngrams
from training.skills.vocabulary import Vocabulary, encode, order_sessions

SECOND, DAY = 1_000_000, 86_400_000_000


def table_of(users, gap=SECOND):
    """From each user's list of sessions. Session s is on day s."""
    rows = [
        {"user_id": f"u{user}", "actions": list(actions), "times": [s * DAY + i * gap for i in range(len(actions))]}
        for user, sessions in enumerate(users)
        for s, actions in enumerate(sessions)
    ]
    schema = {"user_id": pa.string(), "actions": pa.list_(pa.string()), "times": pa.list_(pa.timestamp("us", "UTC"))}
    return pa.Table.from_pylist(rows, pa.schema(schema))


def histories_of(users, actions="abcdef", gap=SECOND):
    vocabulary = Vocabulary.of(list(actions))
    return encode(table_of(users, gap), vocabulary)[1], vocabulary


def terms_of(histories):
    return Terms.fit(Frequencies.of(count_ngrams(histories)), len(histories))


@cache
def simulated(users=300):
    """The demo's users: their histories, labels and representation."""
    simulation = simulate(users, 0, order_only=True)
    sessions = order_sessions(cut_sessions(simulation.events.select(["user_id", "timestamp", "action"]), Rules()))
    vocabulary = Vocabulary.of(sorted(simulation.events["action"].unique().to_pylist()))
    _, histories = encode(sessions, vocabulary)
    a2v, util2vec = (fit(histories, len(vocabulary), 16) for fit in (fit_a2v, fit_util2vec))
    labels = simulation.labels["label"].to_numpy().astype(np.float64)
    return histories, labels, Representation(vocabulary, terms_of(histories), a2v, util2vec, None)
