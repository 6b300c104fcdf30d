"""A text as its mix of topics, by Latent Dirichlet Allocation."""

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from scipy.sparse import csr_array, vstack

from training.interests.concept_maps import ConceptMaps
from training.interests.modeler import Modeler
from training.interests.words import count_words

PASSES = 15
BATCH = 4096
# LDA gives every topic a little of every text. Less than this share is that, and no sign of interest.
SMALLEST_SHARE = 0.05


def fit(counts: ConceptMaps, modeler: Modeler) -> NDArray[np.float64]:
    """A document is all that one user read, since a query or a title alone is too short to show a topic."""
    from sklearn.decomposition import LatentDirichletAllocation

    return LatentDirichletAllocation(modeler.topics, max_iter=PASSES, random_state=0).fit(counts.weights).components_.T


def model(texts: pa.StringArray, modeler: Modeler) -> ConceptMaps:
    from scipy.special import digamma
    from sklearn.decomposition import LatentDirichletAllocation

    assert modeler.words is not None and modeler.vectors is not None, "fit the modeler first"
    topics = modeler.vectors.T.astype(float)
    # The estimator is rebuilt from its numbers, since no pickle is stored.
    lda = LatentDirichletAllocation(len(topics))
    lda.components_, lda.doc_topic_prior_ = topics, 1 / len(topics)
    lda.exp_dirichlet_component_ = np.exp(digamma(topics) - digamma(topics.sum(1, keepdims=True)))
    counts, shares = count_words(texts, modeler.words).weights.astype(float), [csr_array((0, len(topics)))]
    for batch in (counts[start : start + BATCH] for start in range(0, len(texts), BATCH)):
        mix = lda.transform(batch)
        shares.append(csr_array(mix * (mix >= SMALLEST_SHARE) * (np.diff(batch.indptr) > 0)[:, None]))
    tops = (" ".join(modeler.words.take(np.argsort(-topic, kind="stable")[:3]).to_pylist()) for topic in topics)
    return ConceptMaps(pa.array(f"{top} (topic {number})" for number, top in enumerate(tops, 1)), vstack(shares, "csr"))
