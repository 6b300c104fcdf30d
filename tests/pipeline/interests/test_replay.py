from datetime import timedelta

import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pipeline.errors import UserError
from pipeline.interests import activity as reading
from pipeline.interests.fitting import rama_of
from pipeline.interests.replay import replay
from pipeline.interests.tables import CONCEPT_MAPS, LEXICON, REPLAYED_DAYS, SEGMENT_MODELS
from pipeline.lake.store import Lake
from tests.benchmarks import plain_rama
from tests.pipeline.interests.logs import NOON, TOML, activity, deliver, rows_of
from training.interests.modeler import Modeler

pytestmark = pytest.mark.usefixtures("in_process")

DAY = 1440


@pytest.fixture
def replayed(make_project):
    def run(*events, toml=""):
        deliver(project := make_project(TOML + toml), activity(*events))
        return project, replay(project)

    return run


def weights(project, user="ann"):
    return {row["feature"]: row["weight"] for row in rows_of(project, CONCEPT_MAPS) if row["user_id"] == user}


def test_segments_start_empty_on_a_fixed_grid_while_the_concept_map_runs_on(replayed):
    project, _ = replayed(
        ("ann", 29, "Search", "dam"), ("ann", 31, "Access", "dam"), toml="aging = 0.5\nreinforcement = 0.2"
    )
    found = [(row["segment_start"], row["weight"]) for row in rows_of(project, SEGMENT_MODELS)]
    assert found == [(NOON, pytest.approx(0.2)), (NOON + timedelta(minutes=30), pytest.approx(0.1))]
    assert weights(project) == pytest.approx({"dam": 0.1 + 0.5 * 0.2 * 0.9})


def test_types_are_matched_loosely_and_what_is_skipped_is_shown(replayed):
    events = [("SEARCH", "dam"), ("start_application", None), ("Share", "lake"), ("Scroll", "fish"), ("Access", "the")]
    project, outcome = replayed(*(("ann", 0, *event) for event in events), toml="aging = 0\nrelevance = {share = 0.25}")
    assert weights(project) == pytest.approx({"dam": 0.2, "lake": 0.05})
    assert (outcome.counts["unknown_events"], outcome.counts["empty_events"]) == (1, 2)
    assert "'scroll' (1)" in outcome.notes[0]


def test_a_log_with_no_known_type_says_what_to_do(replayed):
    with pytest.raises(UserError, match=r"\[interests\.relevance\].*'scroll'"):
        replayed(("ann", 0, "Scroll", "fish"))


@pytest.mark.parametrize("toml", ["", "relevance.Discard = 1"])
def test_a_discard_weakens_an_interest(replayed, toml):
    project, _ = replayed(("ann", 0, "Access", "dam lake"), ("ann", 1, "Discard", "dam fish"), toml=toml)
    assert weights(project).keys() == {"dam", "lake"} and weights(project)["dam"] < weights(project)["lake"]


def test_a_rating_gives_an_assess_its_sign_and_strength(replayed):
    ratings = {"none": None, "top": 10, "over": 99, "good": 7, "middle": 5, "bottom": 0}
    events = [
        (user, *event) for user, r in ratings.items() for event in [(0, "Search", "dam"), (1, "Assess", "dam", r)]
    ]
    project, outcome = replayed(*events, toml="rating_scale = [0, 10]\naging = 0")
    dam = {user: weights(project, user)["dam"] for user in ratings}
    assert dam["none"] == dam["top"] == dam["over"] > dam["good"] > dam["middle"] == pytest.approx(0.2)
    assert dam["bottom"] < dam["middle"] and "interests.rating_scale" in outcome.notes[0]


def test_an_object_stands_for_the_text_that_its_user_last_saw(replayed):
    seen = [("ann", 0, "Access", "draft", None, "doc"), ("ann", 1, "Access", "final", None, "doc")]
    project, _ = replayed(
        *seen, ("bob", 2, "Retain", None, None, "doc"), ("ann", 3, "Retain", " ", None, "doc"), toml="aging = 0"
    )
    assert weights(project) == pytest.approx({"draft": 0.1, "final": 0.18}) and weights(project, "bob") == {}


events = st.tuples(
    st.sampled_from(["ann", "bob", "007", "dee"]),
    st.sampled_from([0, 1, 40, DAY, DAY + 1, 2 * DAY]),
    st.sampled_from(["Search", "Access", "Assess", "Discard", "Scroll"]),
    st.sampled_from([None, "dam", "dam lake dam", "fish lake tax"]),
    st.sampled_from([None, 1, 5]),
    st.sampled_from([None, "doc", "map"]),
)


@settings(max_examples=8)
@given(st.lists(st.tuples(events, st.integers(0, 2), st.booleans()), min_size=5, max_size=30))
def test_night_by_night_equals_one_replay_and_the_formulas(make_project, plan):
    """Each event arrives on one of three nights, however late, and may be withdrawn on a fourth."""
    plan = [(("eve", 0, "Search", "dam"), 0, False), *plan]
    rows = activity(*(event for event, _, _ in plan))
    nightly, whole = (make_project(TOML + "new_features = 2") for _ in range(2))
    for night in range(3):
        deliver(nightly, rows.filter([arrives == night for _, arrives, _ in plan]))
        replay(nightly)
    rows = rows.filter([not withdrawn for _, _, withdrawn in plan])
    for project in (nightly, whole):
        deliver(project, rows, replace=True)
        replay(project)
    for table in (SEGMENT_MODELS, CONCEPT_MAPS, REPLAYED_DAYS):
        assert rows_of(nightly, table) == rows_of(whole, table)
    interests, expected = whole.config.interests, {}
    for user, frame in rows.to_pandas().groupby("user_id"):
        for start, model in plain_rama.replay_frame(frame, interests, rama_of(interests), {})[0].items():
            expected |= {(user, start.to_pydatetime(), feature): weight for feature, weight in model.items()}
    found = {
        (row["user_id"], row["segment_start"], row["feature"]): row["weight"] for row in rows_of(whole, SEGMENT_MODELS)
    }
    assert found == pytest.approx(expected)


def test_a_night_replays_only_the_users_that_it_touches(replayed, make_project):
    project, _ = replayed(*((f"user{number}", 0, "Search", "dam") for number in range(20)))
    deliver(project, activity(("user3", 5, "Search", "late")))
    assert replay(project).counts["users"] == 1
    assert replay(project).counts["users"] == 0
    assert replay(make_project(TOML + "group_cut = 0.9", project.root)).counts["users"] == 0
    assert replay(make_project(TOML + "aging = 0.5", project.root)).counts["users"] == 20


def test_a_log_that_outgrows_its_buckets_is_dealt_anew(replayed, monkeypatch):
    project, _ = replayed(*((f"user{number}", 0, "Search", "dam") for number in range(40)))
    monkeypatch.setattr(reading, "TASK_ROWS", 10)
    replay(project)
    assert len(project.lake.snapshot(SEGMENT_MODELS).partitions) == 4 and len(rows_of(project, SEGMENT_MODELS)) == 40


def test_a_run_killed_between_commits_is_made_good(replayed, make_project, monkeypatch):
    project, _ = replayed(("ann", 0, "Search", "dam"), ("ann", 1, "Search", "lake"))
    before, commit = rows_of(project, SEGMENT_MODELS), Lake.commit

    def commit_one(*arguments):
        commit(*arguments)
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Lake, "commit", commit_one)
        replay(make_project(TOML + "aging = 0.5", project.root))
    replay(project)
    assert rows_of(project, SEGMENT_MODELS) == before


def test_a_fitted_modeler_is_kept_until_the_log_doubles_and_then_replays_everyone(replayed):
    project, _ = replayed(*((user, 0, "Search", "dam") for user in ("ann", "bob", "cy")), toml="markers = 10")
    deliver(project, activity(("ann", DAY, "Search", "lake"), ("bob", DAY, "Search", "lake")))
    assert replay(project).counts["users"] == 2 and weights(project).keys() == {"dam"}
    deliver(project, activity(("ann", 2 * DAY, "Search", "dam")))
    assert replay(project).counts["users"] == 3 and weights(project).keys() == {"dam", "lake"}
    assert [row["word"] for row in rows_of(project, LEXICON)] == ["dam", "lake"]


def test_a_modeler_is_fitted_on_a_sample_of_a_large_log(replayed, monkeypatch):
    monkeypatch.setattr(reading, "TASK_ROWS", 100)
    events = ((user, 60 * hour, "Search", "dam lake") for user in ("ann", "bob") for hour in range(150))
    project, outcome = replayed(*events, toml='modeler = "lda"\ntopics = 2')
    assert 70 < len(reading.sample(project)) < 130 and outcome.counts["segments"] == 300


def test_markers_from_a_file(make_project):
    deliver(project := make_project(TOML + 'markers = "words.txt"'), activity(("ann", 0, "Search", "dam lake café")))
    with pytest.raises(UserError, match=r"interests\.markers: words\.txt cannot be read"):
        replay(project)
    (project.root / "words.txt").write_bytes("\ufeffLake\r\nCafé\r\n".encode())
    replay(project)
    assert weights(project).keys() == {"lake", "café"}


def test_a_slow_modeler_sees_each_distinct_text_once(replayed, monkeypatch):
    events = [(f"user{number}", number, "Access", f"dam page{number % 3}") for number in range(20)]
    expected, seen, model = rows_of(replayed(*events)[0], SEGMENT_MODELS), [], Modeler.model
    monkeypatch.setattr(Modeler, "is_pretrained", True)
    monkeypatch.setattr(Modeler, "model", lambda self, texts: seen.append(texts) or model(self, texts))
    assert rows_of(replayed(*events)[0], SEGMENT_MODELS) == expected
    assert sorted(pa.concat_arrays(seen).to_pylist()) == ["dam page0", "dam page1", "dam page2"]
