"""The space in which users and segments are compared: features and their stems, weighed by rarity."""

from collections.abc import Iterable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy.sparse import csr_array

from training.columns import encoded
from training.interests.concept_maps import ConceptMaps, sparse

# Cutting words short joins their forms and many misspellings, in any alphabet and with no dictionary.
STEM_LETTERS = 5


def with_stems(maps: ConceptMaps) -> ConceptMaps:
    """A word shares its weight with its stem, so that `turbines` half matches `turbine`."""
    features = maps.features
    cut = pc.utf8_slice_codeunits(pc.replace_substring_regex(features, r"^(...+)s$", r"\1"), 0, STEM_LETTERS)
    stems = pc.if_else(pc.utf8_is_alpha(features), cut, features)
    terms = encoded(pa.concat_arrays([features, stems]))
    # A word that is its own stem has both halves in one term.
    halves = np.where(pc.equal(features, stems).to_numpy(zero_copy_only=False), 0.5, np.sqrt(0.5))
    entries = np.tile(halves, 2), (np.tile(np.arange(len(features)), 2), terms.indices.to_numpy())
    spread = csr_array(entries, shape=(len(features), len(terms.dictionary)), dtype=np.float32)
    return ConceptMaps(terms.dictionary, maps.weights @ spread)


def count_terms(maps: ConceptMaps, features: ConceptMaps) -> pa.Table:
    """How many of `maps` hold each term, and whether it is a whole feature of `features` or just a stem."""
    used = features.features.filter(np.bincount(features.weights.indices, minlength=len(features.features)) > 0)
    holders = np.bincount(maps.weights.indices, minlength=len(maps.features))
    return pa.table({"term": maps.features, "holders": holders, "whole": pc.is_in(maps.features, used)})


def shared_terms(counts: Iterable[pa.Table]) -> pa.Table:
    """The sum of `count_terms`, less the terms with one holder, which can match nobody."""
    total = None
    for count in counts:
        both = count if total is None else pa.concat_tables([total, count])
        total = both.group_by("term", use_threads=False).aggregate([("holders", "sum"), ("whole", "any")])
        total = total.rename_columns({"holders_sum": "holders", "whole_any": "whole"})
    assert total is not None, "there is at least one count"
    return total.filter(pc.field("holders") > 1).sort_by("term")


def with_idf(maps: ConceptMaps, vocabulary: pa.Table, population: int) -> ConceptMaps:
    """Weights times 1 + ln((1 + population) / (1 + the term's holders))."""
    holders = vocabulary["holders"].take(pc.index_in(maps.features, vocabulary["term"])).fill_null(1).to_numpy()
    idf, weights = 1 + np.log((1 + population) / (1 + holders)), maps.weights
    return ConceptMaps(
        maps.features, sparse(weights.data * idf[weights.indices], weights.indices, weights.indptr, len(idf))
    )


def in_terms(maps: ConceptMaps, terms: pa.Array | pa.ChunkedArray) -> csr_array:
    """(maps, terms), each row in the order of `terms`. Other features are left out."""
    column = pc.index_in(maps.features, terms).fill_null(-1).to_numpy()[maps.weights.indices]
    known = column >= 0
    matrix = sparse(
        maps.weights.data[known], column[known], np.r_[0, np.cumsum(known)][maps.weights.indptr], len(terms)
    )
    matrix.sort_indices()
    return matrix
