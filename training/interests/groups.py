"""Virtual Interest Groups from segment models (the paper's section 3.1).

Users come in blocks, as Arrow tables with a row for each. A step holds its own block and streams the others, so
nothing is as large as users by users. `Grouping.find` shows the steps in order, on one block.
"""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray
from scipy.sparse import csr_array

from training.interests import pairs, search, terms
from training.interests.concept_maps import ConceptMaps, from_lists, row_norms, sparse, strongest, to_lists, unit_rows
from training.interests.events import MINUTE
from training.interests.segments import Segments

NEIGHBOURS = 50
SMOOTHED_WITH = 10
# A user's weaker terms change no ranking, and would make a long history slow to compare.
MAX_TERMS = 300
# Fisher's z has no upper bound, and a user's double must not push everyone else out of the group.
TOP_SIMILARITY = 0.999
DAY = 1440 * MINUTE

Blocks = Callable[[], Iterable[pa.Table]]


@dataclass(frozen=True)
class Space:
    """What all blocks have in common."""

    vocabulary: pa.Table
    population: int

    def others(self, at_most: int) -> int:
        return min(max(self.population - 1, 0), at_most)

    def matrix(self, block: pa.Table, name: str) -> csr_array:
        columns, weights = (block[f"{name}_{part}"].combine_chunks() for part in ("terms", "weights"))
        return from_lists(columns, weights, len(self.vocabulary))

    def segments(self, block: pa.Table) -> tuple[csr_array, NDArray]:
        columns, weights = (block[f"segment_{part}"].combine_chunks() for part in ("terms", "weights"))
        return from_lists(columns.flatten(), weights.flatten(), len(self.vocabulary)), columns.offsets.to_numpy()


@dataclass(frozen=True)
class Grouping:
    by_segments: bool
    """The paper's comparison: no fading, stems, idf or smoothing."""
    half_life_days: float
    half_life_segments: float
    cut: float
    floor: float
    max_members: int

    def find(self, segments: Segments) -> pa.Table:
        space = Space(terms.shared_terms([self.count(segments)]), len(segments.users))
        weighed = self.weigh(segments, space)
        matched = self.match(weighed, 0, lambda: [weighed], space)
        return self.rank(matched, lambda: [matched], space)

    def interests(self, segments: Segments) -> ConceptMaps:
        """Each user's current interests: the sum of their segments, faded by distance from the latest."""
        place, latest = np.arange(len(segments.start)), segments.bounds[1:][segments.owner] - 1
        days = (segments.start[latest] - segments.start) / DAY
        halvings = (
            0 * days if self.by_segments else days / self.half_life_days + (latest - place) / self.half_life_segments
        )
        summed = sparse(0.5**halvings, place, segments.bounds, len(place)) @ segments.models.weights
        maps = ConceptMaps(segments.models.features, summed)
        return maps if self.by_segments else terms.with_stems(maps)

    def count(self, segments: Segments) -> pa.Table:
        return terms.count_terms(self.interests(segments), segments.models)

    def weigh(self, segments: Segments, space: Space) -> pa.Table:
        """A block with each user's unit vector, and the `coverage` of their interests by the terms in it."""
        maps, known = self.interests(segments), space.vocabulary["term"]
        if not self.by_segments:
            maps = terms.with_idf(maps, space.vocabulary, space.population)
        own = strongest(terms.in_terms(maps, known), MAX_TERMS)
        block = {"user_id": segments.users, **_columns("own", to_lists(unit_rows(own)))}
        if not self.by_segments:
            return pa.table(block | {"coverage": row_norms(own) / row_norms(maps.weights)})
        plain = terms.in_terms(ConceptMaps(segments.models.features, unit_rows(segments.models.weights)), known)
        nested = (pa.ListArray.from_arrays(segments.bounds.astype(np.int32), lists) for lists in to_lists(plain))
        return pa.table(block | {"coverage": np.ones(len(segments.users))} | _columns("segment", nested))

    def match(self, block: pa.Table, first: int, blocks: Blocks, space: Space) -> pa.Table:
        """Adds each user's nearest users, as places among all `blocks`, of which this one starts at `first`."""
        count, own = space.others(self.max_members), space.matrix(block, "own")
        if self.by_segments:
            members, scores = search.nearest_by_segments(
                space.segments(block), first, map(space.segments, blocks()), count
            )
            added = {}
        else:
            members, scores = search.nearest(own, first, (space.matrix(other, "own") for other in blocks()), count)
            # Neighbours lend a user the terms of their topic that they have not happened to use.
            lent = _rectangle(members[:, :SMOOTHED_WITH], scores[:, :SMOOTHED_WITH], space.population)
            smooth = sum((lent[:, span] @ space.matrix(other, "own") for span, other in _spans(blocks())), own)
            added = _columns("smooth", to_lists(unit_rows(strongest(smooth, MAX_TERMS))))
        near = _columns("near", to_lists(_rectangle(members, scores, space.population)))
        return pa.table(dict(zip(block.column_names, block.columns, strict=True)) | near | added)

    def rank(self, block: pa.Table, blocks: Blocks, space: Space) -> pa.Table:
        """The rows of `vigs` for a block that has been matched."""
        shape = len(block), space.others(self.max_members)
        members, scores = (
            pc.list_flatten(block[f"near_{part}"]).to_numpy().reshape(shape) for part in ("terms", "weights")
        )
        has_group = scores.max(axis=1, initial=0) * block["coverage"].to_numpy() >= self.floor
        if not self.by_segments:
            smooth, scores = space.matrix(block, "smooth"), np.zeros(shape, np.float32)
            for span, other in _spans(blocks()):
                pairs.cosines(smooth, members, space.matrix(other, "smooth"), span.start, scores)
            order = np.argsort(-scores, axis=1, kind="stable")
            members, scores = np.take_along_axis(members, order, 1), np.take_along_axis(scores, order, 1)
        # Fisher's z spreads out the cosines near 1, where a close topic and the same topic differ by little.
        z = np.arctanh(np.minimum(scores, TOP_SIMILARITY))
        in_group = has_group[:, None] & (z > 0) & (z >= self.cut * z[:, :1])
        listed = in_group | (np.arange(shape[1]) < NEIGHBOURS)
        user, place = np.nonzero(listed)
        ids, shared = _explain(block, np.where(listed, members, -1), blocks, space)
        columns = {
            "user_id": pa.DictionaryArray.from_arrays(user.astype(np.int32), block["user_id"].combine_chunks()),
            "rank": (place + 1).astype(np.int32),
            "member_id": pa.DictionaryArray.from_arrays(members[listed], ids),
            "similarity": np.minimum(scores[listed], 1),
            "in_group": in_group[listed],
            "shared": shared,
        }
        return pa.table(columns)


def _explain(block: pa.Table, members: NDArray, blocks: Blocks, space: Space) -> tuple[pa.Array, pa.ListArray]:
    """All users' ids, and the concepts that each user shares with each of their members that is not -1."""
    term, whole = space.vocabulary["term"].combine_chunks(), space.vocabulary["whole"].to_numpy()
    own, ids = space.matrix(block, "own"), []
    found = np.full((*members.shape, pairs.SHARED), -1, np.int32)
    for span, other in _spans(blocks()):
        pairs.shared_terms(own, members, space.matrix(other, "own"), span.start, whole, found)
        ids.append(other["user_id"].combine_chunks())
    found = found[members >= 0]
    names = pc.if_else(whole, term, pc.binary_join_element_wise(term, "…", ""))
    offsets = np.r_[0, np.cumsum((found >= 0).sum(1))].astype(np.int32)
    return pa.concat_arrays(ids), pa.ListArray.from_arrays(
        offsets, pa.DictionaryArray.from_arrays(found[found >= 0], names)
    )


def _spans(blocks: Iterable[pa.Table]) -> Iterator[tuple[slice, pa.Table]]:
    """Each block, after its users' places among all."""
    first = 0
    for block in blocks:
        yield slice(first, first + len(block)), block
        first += len(block)


def _rectangle(columns: NDArray, values: NDArray, width: int) -> csr_array:
    return sparse(values.ravel(), columns.ravel(), np.arange(len(columns) + 1) * columns.shape[1], width)


def _columns(name: str, lists: Iterable[pa.ListArray]) -> dict[str, pa.ListArray]:
    return dict(zip((f"{name}_terms", f"{name}_weights"), lists, strict=True))
