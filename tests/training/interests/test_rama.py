import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.benchmarks import plain_rama
from training.interests.concept_maps import ConceptMaps
from training.interests.rama import Rama


def replay(rama, texts, events, bounds=None):
    """The kernel on Wm dictionaries and (text, feedback) events, with each model as a dictionary."""
    objects = ConceptMaps.from_lists(
        pa.array([list(wm) for wm in texts], pa.list_(pa.string())),
        pa.array([list(wm.values()) for wm in texts], pa.list_(pa.float32())),
    )
    text, feedback = np.array(events).reshape(-1, 2).T
    features, weights = rama.replay(objects, text, feedback, np.array(bounds or [0, len(events)])).to_lists()
    return [dict(zip(*model, strict=True)) for model in zip(features.to_pylist(), weights.to_pylist(), strict=True)]


def by_formulas(rama, texts, events):
    model = {}
    for text, feedback in events:
        plain_rama.step(model, [*texts, {}][text], feedback, rama)
    return model


def assert_same(ours, theirs):
    features = ours.keys() | theirs.keys()
    assert {f: ours.get(f, 0) for f in features} == pytest.approx({f: theirs.get(f, 0) for f in features}, 1e-5, 1e-30)


def test_an_example_worked_by_hand():
    rama = Rama(aging=0.1, reinforcement=0.5, new_features=2)
    texts = [{"dam": 0.8, "river": 0.4, "fish": 0.2}, {"river": 1.0, "dam": 0.5, "fish": 0.25}, {"dam": 1, "tax": 1}]
    events = [(0, 0.5), (1, 1.0), (2, -0.5), (-1, 0)]
    after = [
        # The two strongest come in at R Wm.
        {"dam": 0.4, "river": 0.2},
        # Aged to 0.36 and 0.18. dam: 0.36 + 0.5 * 0.64. river: 0.59 is less than R Wm. fish is the one new feature.
        {"dam": 0.68, "river": 1.0, "fish": 0.25},
        # dam: aged to 0.612, less a quarter. A negative event inserts nothing.
        {"dam": 0.459, "river": 0.9, "fish": 0.225},
        # An event with no text only ages.
        {"dam": 0.4131, "river": 0.81, "fish": 0.2025},
    ]
    for count, expected in enumerate(after, 1):
        assert replay(rama, texts, events[:count]) == [pytest.approx(expected)]


shares = st.sampled_from([0.0, 0.01, 0.5, 0.999, 1.0]) | st.floats(0.001, 1)
object_models = st.dictionaries(st.sampled_from("abcdefgh"), st.sampled_from([0.125, 0.25, 0.5, 1.0])).map(
    lambda wm: dict(sorted(wm.items(), key=lambda entry: -entry[1]))
)


@given(
    st.builds(Rama, shares, shares, st.integers(1, 5)),
    st.lists(object_models, min_size=4, max_size=4),
    st.lists(
        st.lists(st.tuples(st.integers(-1, 3), shares | shares.map(lambda r: -r)), max_size=60), min_size=1, max_size=3
    ),
)
def test_the_kernel_matches_the_formulas(rama, texts, runs):
    bounds = [0, *np.cumsum([len(events) for events in runs])]
    models = replay(rama, texts, [event for events in runs for event in events], bounds)
    for model, events in zip(models, runs, strict=True):
        assert_same(model, by_formulas(rama, texts, events))


@pytest.mark.parametrize("aging", [0.0001, 0.3])
def test_the_kernel_matches_over_a_million_events_of_one_user(aging):
    rng, rama = np.random.default_rng(0), Rama(aging, 0.05, 2)
    texts = [dict(zip(rng.choice([*"abcdefgh"], 3, replace=False), (0.5, 0.25, 0.125), strict=True)) for _ in range(20)]
    text, feedback = rng.integers(-1, 20, 10**6).tolist(), rng.uniform(-0.5, 1, 10**6).tolist()
    events = list(zip(text, feedback, strict=True))
    assert_same(replay(rama, texts, events)[0], by_formulas(rama, texts, events))
