"""Why a model scores as it does: what marks skill among all users, and what moves one user's score."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from training.skills.features import Features
from training.skills.histories import UNKNOWN, Histories
from training.skills.metrics import Floats
from training.skills.model import Linear, SkillModel
from training.skills.ngrams import ngram_keys, order_of, spell

MARKERS = 20
MIN_MARKER_USERS = 5

SEQUENCES = 30

# Each omission scores the whole history again. Together they get this many events, and at least `MIN_OMISSIONS` turns.
OMISSION_EVENTS = 300_000
MIN_OMISSIONS = 8


@dataclass(frozen=True)
class Marker:
    sequence: list[str]
    correlation: float
    users: int


@dataclass(frozen=True)
class SequenceEffect:
    actions: list[str]
    count: int
    effect: float
    """The score, minus the score with these actions masked wherever they come in this order."""


def correlations(matrix: sparse.csr_array, labels: Floats) -> Floats:
    """(columns,) Pearson's r of each column with the labels."""
    n, width = matrix.shape
    means, squares = (np.bincount(matrix.indices, matrix.data**power, width) / n for power in (1, 2))
    spreads = np.sqrt((squares - means**2).clip(min=1e-9)) * (labels.std() or 1)
    return matrix.T @ (labels - labels.mean()) / n / spreads


def markers(features: Features, labels: Floats, sign: int) -> list[Marker]:
    """The n-grams that most mark high skill (`sign` 1) or low (-1), leaving out those that extend a stronger one."""
    tfidf, vocabulary = sparse.csr_array(features["ngrams"]), features.representation.vocabulary
    # Common n-grams weigh most in short histories. Without this they would mark whatever inactive users tend to be.
    amounts = np.vander(np.log(features.histories.n_events), 3)
    beyond_amount = labels - amounts @ np.linalg.lstsq(amounts, labels)[0]
    r, users = correlations(tfidf, beyond_amount), np.bincount(tfidf.indices, minlength=tfidf.shape[1])
    columns = np.flatnonzero((users >= MIN_MARKER_USERS) & (sign * r > 0))
    found: list[Marker] = []
    for column in columns[np.argsort(-sign * r[columns], kind="stable")]:
        sequence = spell(int(features.terms["ngrams"].keys[column]), vocabulary)
        if not any(marker.sequence in (sequence[1:], sequence[:-1]) for marker in found):
            found.append(Marker(sequence, float(r[column]), int(users[column])))
        if len(found) == MARKERS:
            break
    return found


def giveaway(features: Features, labels: Floats) -> tuple[str, float] | None:
    """The action whose mere use says most about the label, and that correlation."""
    keys, used = features.terms["ngrams"].keys, sparse.csr_array(features["ngrams"]).sign()
    r = correlations(used, labels)[order_of(keys) == 1]
    if not len(r):
        return None
    best = int(np.abs(r).argmax())
    return features.representation.vocabulary.names[keys[best]], float(r[best])


def shuffled(histories: Histories) -> Histories:
    """Each session's actions in random order."""
    sessions = np.repeat(np.arange(len(histories.lengths)), histories.lengths)
    order = np.argsort(sessions + np.random.default_rng(0).random(len(sessions)), kind="stable")
    return replace(histories, actions=histories.actions[order])


def session_effects(model: SkillModel, user: Histories) -> Floats:
    """(sessions,) One user's score, minus their score without each session.

    A very long history is taken in runs of consecutive sessions, which share their run's effect by length.
    """
    sessions = np.arange(len(user.lengths))
    if len(sessions) == 1:
        return np.zeros(1)
    runs = sessions * min(len(sessions), _omissions(user)) // len(sessions)
    kept = [sessions, *(sessions[runs != run] for run in range(runs[-1] + 1))]
    counts = np.array([len(rest) for rest in kept])
    scores = model.score(user.regroup(np.concatenate(kept), counts, np.repeat(user.seeds, len(kept))))
    return (scores[0] - scores[1:])[runs] * user.lengths / np.bincount(runs, user.lengths)[runs]


def sequence_effects(model: SkillModel, user: Histories) -> list[SequenceEffect]:
    """The effects of one user's likeliest n-grams, largest first."""
    features = Features(user, model.representation, model.terms)
    weights = sparse.csr_array(features["ngrams"])
    promise = weights.data
    if isinstance(linear := model.members.get("ngrams"), Linear):
        promise = np.abs(promise * linear.ridge.weights[weights.indices].mean(axis=1))
    columns = weights.indices[np.argsort(-promise, kind="stable")[: min(SEQUENCES, _omissions(user))]]
    keys, ending_at = features.terms["ngrams"].keys[columns], ngram_keys(user, 3)
    ends = [np.flatnonzero(ending_at[n - 1] == key) for key, n in zip(keys, order_of(keys), strict=True)]
    masked = [_masked(user, places, n) for places, n in zip(ends, order_of(keys), strict=True)]
    scores = model.score(Histories.concat([user, *masked]))
    effects = [
        SequenceEffect(spell(int(key), model.representation.vocabulary), len(places), float(scores[0] - score))
        for key, places, score in zip(keys, ends, scores[1:], strict=True)
    ]
    return sorted(effects, key=lambda found: (-abs(found.effect), found.actions))


def _omissions(user: Histories) -> int:
    return max(OMISSION_EVENTS // len(user.actions), MIN_OMISSIONS)


def _masked(user: Histories, ends: NDArray[np.int64], n: int) -> Histories:
    actions = user.actions.copy()
    actions[ends[:, None] - np.arange(n)] = UNKNOWN
    return replace(user, actions=actions)
