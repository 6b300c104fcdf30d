"""RAMA, the Reinforcement and Aging based Modeling Algorithm (Alonso, Bramsen and Li 2010, section 2.1)."""

from dataclasses import dataclass

import numba
import numpy as np
from numpy.typing import NDArray

from training.interests.concept_maps import ConceptMaps, sparse

# Below this the running scale is folded into the weights, long before either could leave a float's range.
SMALLEST_SCALE = 1e-100
ABSENT = -1.0


@dataclass(frozen=True)
class Rama:
    aging: float
    """A"""
    reinforcement: float
    """I"""
    new_features: int
    """N"""

    def replay(self, objects: ConceptMaps, text: NDArray, feedback: NDArray, bounds: NDArray) -> ConceptMaps:
        """One model for each run of events bounds[i]:bounds[i + 1], which starts empty.

        objects:  (texts, features) Wm, with each row from the greatest down
        text:     (events,) a row of `objects`, or -1
        feedback: (events,) R, below zero for negative feedback. An event with 0 or no text only ages the model.
        """
        wm, width = objects.weights, len(objects.features)
        events = text.astype(np.int32), feedback.astype(np.float64), bounds.astype(np.int64)
        factors = float(self.aging), float(self.reinforcement), self.new_features
        weights = sparse(*_replay(wm.indptr, wm.indices, wm.data, width, *events, *factors), width)
        weights.eliminate_zeros()
        return ConceptMaps(objects.features, weights)


@numba.njit(cache=True, nogil=True)
def _replay(
    offsets: NDArray,
    features: NDArray,
    wm: NDArray,
    width: int,
    text: NDArray,
    feedback: NDArray,
    bounds: NDArray,
    aging: float,
    reinforcement: float,
    new_features: int,
) -> tuple[NDArray, NDArray, NDArray]:
    """W is stored[feature] * scale, so that aging a whole model is one multiplication."""
    most = 0
    for event in range(len(text)):
        if text[event] >= 0:
            most += min(offsets[text[event] + 1] - offsets[text[event]], new_features)
    members, weights, ends = np.empty(most, np.int32), np.empty(most, np.float32), np.zeros(len(bounds), np.int64)
    stored, size = np.full(width, ABSENT), 0
    for run in range(len(bounds) - 1):
        scale = 1.0
        for event in range(bounds[run], bounds[run + 1]):
            scale *= 1 - aging  # W = (1 - A) W
            if scale < SMALLEST_SCALE:
                for feature in members[ends[run] : size]:
                    stored[feature] *= scale
                scale = 1.0
            if text[event] < 0 or feedback[event] == 0:
                continue
            r, one, room = abs(feedback[event]), 1 / scale, new_features
            step = r * reinforcement
            for entry in range(offsets[text[event]], offsets[text[event] + 1]):
                feature = features[entry]
                w = stored[feature]
                if w == ABSENT:
                    if room and feedback[event] > 0:
                        stored[feature], members[size] = r * wm[entry] * one, feature  # W = R Wm
                        size, room = size + 1, room - 1
                elif feedback[event] > 0:
                    stored[feature] = max(w + step * (one - w), r * wm[entry] * one)  # W = max(W + R I (1 - W), R Wm)
                else:
                    stored[feature] = w - step * w  # W = W - R I W
        for place in range(ends[run], size):
            weights[place], stored[members[place]] = stored[members[place]] * scale, ABSENT
        ends[run + 1] = size
    return weights[:size], members[:size], ends
