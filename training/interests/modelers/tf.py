"""Term frequencies (the paper's section 2.2.1)."""

import pyarrow as pa

from training.interests.concept_maps import ConceptMaps
from training.interests.modeler import Modeler
from training.interests.words import count_words


def model(texts: pa.StringArray, modeler: Modeler) -> ConceptMaps:
    return count_words(texts, modeler.words)
