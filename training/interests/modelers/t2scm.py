"""Text to Specialized Concept Maps (the paper's section 2.2.2): typed entities, related by sharing a sentence."""

from collections import Counter
from functools import cache
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from training.interests.concept_maps import ConceptMaps
from training.interests.modeler import Modeler, ModelerError

DEFAULT = "en_core_web_sm"
NUMBERS = {"CARDINAL", "ORDINAL", "PERCENT", "QUANTITY", "TIME"}
# spaCy takes about a gigabyte for 100,000 characters.
MAX_CHARACTERS = 20_000
# An entity is related to the next few in its sentence, so that a list of names does not grow as its square.
REACH = 5


@cache
def load(pretrained: str | None) -> Any:
    try:
        import spacy

        nlp = spacy.load(pretrained or DEFAULT, exclude=["tagger", "attribute_ruler", "lemmatizer"])
    except ImportError:
        raise ModelerError("The t2scm modeler needs an extra. In prowess's clone: pip install '.[t2scm]'") from None
    except OSError:
        raise ModelerError(
            f"spaCy has no model {pretrained or DEFAULT!r}. Install it with `python -m spacy download` or from "
            "conda-forge, or set interests.pretrained to its folder."
        ) from None
    if "senter" in nlp.disabled:
        # It finds sentences several times faster than the parser.
        nlp.enable_pipe("senter")
        nlp.disable_pipe("parser")
    return nlp


def model(texts: pa.StringArray, modeler: Modeler) -> ConceptMaps:
    heads = pc.utf8_slice_codeunits(texts, 0, MAX_CHARACTERS).to_pylist()
    counts = [_count(document) for document in load(modeler.pretrained).pipe(heads, batch_size=32)]
    features = pa.array([list(count) for count in counts], pa.list_(pa.string()))
    return ConceptMaps.from_lists(
        features, pa.array([list(count.values()) for count in counts], pa.list_(pa.float32()))
    )


def _count(document: Any) -> Counter[str]:
    concepts, relations = Counter[str](), Counter[str]()
    for sentence in document.sents:
        entities = (entity for entity in sentence.ents if entity.label_ not in NUMBERS)
        names = [
            f"{' '.join(entity.text.casefold().split()).removeprefix('the ')} ({entity.label_})" for entity in entities
        ]
        concepts.update(names)
        for place, name in enumerate(names):
            others = (other for other in names[place + 1 : place + 1 + REACH] if other != name)
            relations.update(" ↔ ".join(sorted((name, other))) for other in others)
    return concepts + relations
