"""Virtual Interest Groups from segment models (the paper's section 3.1).

Each step holds one block of users and streams the others, so nothing is as large as users by users. `Grouping.find`
shows the steps in order, for users who fit in one block.
"""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from training.interests import pairs, terms
from training.interests.blocks import Blocks, Space, near_lists
from training.interests.comparisons import ByInterests, BySegments
from training.interests.segments import Segments

NEIGHBOURS = 50
# Fisher's z has no upper bound, and a user's double must not push everyone else out of the group.
TOP_SIMILARITY = 0.999


@dataclass(frozen=True)
class Grouping:
    comparison: ByInterests | BySegments
    cut: float
    floor: float
    max_members: int

    def find(self, segments: Segments) -> pa.Table:
        space = Space(terms.shared_terms([self.count(segments)]), len(segments.users))
        weighed = self.comparison.weigh(segments, space)
        matched = self.match(weighed, 0, Blocks(lambda: [weighed]), space)
        return self.rank(matched, Blocks(lambda: [matched]), space)

    def count(self, segments: Segments) -> pa.Table:
        return terms.count_terms(self.comparison.interests(segments), segments.models)

    def match(self, block: pa.Table, first: int, blocks: Blocks, space: Space) -> pa.Table:
        """Adds the matrix `near`: the candidates for each user's group. The block starts at `first` among all users."""
        return self.comparison.match(block, first, blocks, space, self._candidates(space))

    def rank(self, block: pa.Table, blocks: Blocks, space: Space) -> pa.Table:
        """The rows of `vigs` for a block that has been matched."""
        members, scores = near = near_lists(block, self._candidates(space))
        # Judged before smoothing, which draws even a stranger toward whoever is least far.
        has_group = scores.max(axis=1, initial=0) * block["coverage"].to_numpy() >= self.floor
        scores = self.comparison.similarities(block, near, blocks, space)
        order = np.argsort(-scores, axis=1, kind="stable")
        members, scores = np.take_along_axis(members, order, 1), np.take_along_axis(scores, order, 1)
        # Fisher's z spreads out the cosines near 1, where a close topic and the same topic differ by little.
        z = np.arctanh(np.minimum(scores, TOP_SIMILARITY))
        in_group = has_group[:, None] & (z > 0) & (z >= self.cut * z[:, :1])
        listed = in_group | (np.arange(members.shape[1]) < NEIGHBOURS)
        user, place = np.nonzero(listed)
        ids, shared = _explain(block, np.where(listed, members, -1)[:, listed.any(axis=0)], blocks, space)
        columns = {
            "user_id": pa.DictionaryArray.from_arrays(user.astype(np.int32), block["user_id"].combine_chunks()),
            "rank": (place + 1).astype(np.int32),
            "member_id": pa.DictionaryArray.from_arrays(members[listed], ids),
            "similarity": np.minimum(scores[listed], 1),
            "in_group": in_group[listed],
            "shared": shared,
        }
        return pa.table(columns)

    def _candidates(self, space: Space) -> int:
        return min(max(space.population - 1, 0), self.max_members)


def _explain(block: pa.Table, members: NDArray, blocks: Blocks, space: Space) -> tuple[pa.Array, pa.ListArray]:
    """All users' ids, and the concepts that each user shares with each of their members that is not -1."""
    term, whole = space.vocabulary["term"].combine_chunks(), space.vocabulary["whole"].to_numpy()
    own, ids = space.vectors(block, "own"), []
    found = np.full((*members.shape, pairs.SHARED), -1, np.int32)
    for first, other in blocks.placed():
        pairs.shared_terms(own, members, space.vectors(other, "own"), first, whole, found)
        ids.append(other["user_id"].combine_chunks())
    found, names = found[members >= 0], pc.if_else(whole, term, pc.binary_join_element_wise(term, "…", ""))
    offsets = np.r_[0, np.cumsum((found >= 0).sum(1))].astype(np.int32)
    shared = pa.ListArray.from_arrays(offsets, pa.DictionaryArray.from_arrays(found[found >= 0], names))
    return pa.concat_arrays(ids), shared
