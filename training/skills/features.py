"""From histories to the matrices that models read."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from training.skills.activity import activity, counts
from training.skills.embeddings import Util2Vec
from training.skills.histories import Histories
from training.skills.ngrams import CHUNK_EVENTS, Bags, Frequencies, Terms
from training.skills.patterns import PATTERNS
from training.skills.ridge import Matrix
from training.skills.vocabulary import Vocabulary

if TYPE_CHECKING:
    from training.skills.network.pretraining import Pretrained

# Trees look at this many of the commonest n-grams. Rarer ones reach them through the linear models.
TREE_NGRAMS = 600


@dataclass(frozen=True)
class Representation:
    """All that is learned without labels, and shared by a project's tasks."""

    vocabulary: Vocabulary
    ngrams: Terms
    a2v: NDArray[np.float32]
    """(actions, size)"""
    util2vec: Util2Vec
    encoder: "Pretrained | None"


class Features:
    """Some users' features by name, each computed when first asked for.

    The names are those of `PATTERNS`, as tf-idf, and `patterns` (all of them), `counts`, `activity`, `tabular`
    (activity and common n-grams), `util2vec` and `encoder`. A pattern that `terms` lacks is fitted to these users.
    """

    def __init__(self, histories: Histories, representation: Representation, terms: dict[str, Terms]) -> None:
        self.histories, self.representation = histories, representation
        self.terms = terms | {"ngrams": representation.ngrams}
        self._computed: dict[str, Matrix] = {}

    def __getitem__(self, name: str) -> Matrix:
        if name not in self._computed:
            self._computed[name] = self._compute(name)
        return self._computed[name]

    def dense(self, name: str) -> NDArray[np.float32]:
        return np.asarray(self[name])

    @cached_property
    def _chunks(self) -> list[Histories]:
        return list(self.histories.chunks(CHUNK_EVENTS))

    def _compute(self, name: str) -> Matrix:
        match name:
            case "patterns":
                return sparse.hstack([self[pattern] for pattern in PATTERNS], format="csr")
            case "counts":
                return counts(self.histories)
            case "activity":
                return np.vstack([activity(chunk) for chunk in self._chunks])
            case "tabular":
                commonest = np.argsort(self.terms["ngrams"].idf, kind="stable")[:TREE_NGRAMS]
                return np.hstack([self["activity"], sparse.csr_array(self["ngrams"])[:, commonest].toarray()])
            case "util2vec":
                return self.representation.util2vec.infer(self.histories)
            case "encoder":
                from training.skills.network.pretraining import embed

                assert self.representation.encoder
                return embed(self.representation.encoder, self.histories)
        return self._tfidf(name, [PATTERNS[name](chunk, self.representation.vocabulary) for chunk in self._chunks])

    def _tfidf(self, name: str, bags: list[Bags]) -> sparse.csr_array:
        if name not in self.terms:
            self.terms[name] = Terms.fit(Frequencies.total(map(Frequencies.of, bags)), len(self.histories))
        return self.terms[name].tfidf(self.terms[name].select(bags))
