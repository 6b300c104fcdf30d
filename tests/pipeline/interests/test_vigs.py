import numpy as np
import pyarrow as pa
import pytest

from pipeline.demo.activity import CASES, simulate
from pipeline.interests import activity as reading
from pipeline.interests.replay import replay
from pipeline.interests.tables import SEGMENT_MODELS, VIGS
from pipeline.interests.vigs import vigs
from pipeline.logs.tables import ACTIVITY_LOG, GROUPS
from tests.pipeline.interests.logs import TOML, activity, deliver, deliver_team, rows_of

DAY = 1440
DAMS, FILMS = "dam turbine river reservoir", "film actor director camera"


def grouped(project):
    replay(project)
    outcome, groups = vigs(project), {}
    for row in rows_of(project, VIGS):
        groups.setdefault(row["user_id"], set()).update([row["member_id"]] * row["in_group"])
    return outcome, groups


def searching(text, users, at=0):
    return [(user, at, "Search", text) for user in users.split()]


def test_a_team_is_grouped_on_spark_from_segment_models_alone(make_project):
    deliver_team(project := make_project(TOML), team := simulate(0))
    replay(project)
    project.lake.replace(ACTIVITY_LOG, [])
    counts = vigs(project).counts
    assert min(counts[name] for name in ("precision", "recall", "f")) > 0.95 and counts["lone_grouped"] == 0
    case = dict(zip(*team[1].to_pydict().values(), strict=True))
    for row in rows_of(project, VIGS):
        assert not row["in_group"] or set(row["shared"][:3]) < set(CASES[case[row["user_id"]]].split())


@pytest.mark.parametrize("preset", ["default", "paper"])
def test_blocks_and_the_order_of_rows_change_nothing(make_project, in_process, monkeypatch, preset):
    deliver_team(project := make_project(TOML + f'preset = "{preset}"'), simulate(1))

    def similarities():
        assert vigs(project).counts["r_precision"] > 0.95
        return {
            (row["user_id"], row["member_id"], row["in_group"]): row["similarity"] for row in rows_of(project, VIGS)
        }

    replay(project)
    expected = similarities()
    monkeypatch.setattr(reading, "TASK_ROWS", 500)
    replay(project)
    rows = project.lake.read(SEGMENT_MODELS, project.lake.snapshot(SEGMENT_MODELS).partitions["0"])
    project.lake.replace(SEGMENT_MODELS, rows.take(np.random.default_rng(0).permutation(len(rows))), "0")
    assert similarities() == pytest.approx(expected, abs=1e-4)


def test_a_user_who_changes_topic_changes_group(make_project, in_process):
    project = make_project(TOML)
    mornings = [event for day in range(5) for event in searching(DAMS, "mover", day * DAY)]
    deliver(project, activity(*searching(DAMS, "ann bob"), *searching(FILMS, "cy dee"), *mornings))
    assert grouped(project)[1]["mover"] == {"ann", "bob"}
    deliver(project, activity(*searching(FILMS, "mover", 30 * DAY), *searching(FILMS, "mover", 31 * DAY)))
    groups = grouped(project)[1]
    assert groups["mover"] == {"cy", "dee"} and groups["ann"] == {"bob"}


def test_a_user_who_moves_to_a_topic_of_their_own_leaves_the_old_group(make_project, in_process):
    events = *searching(DAMS, "ann bob mover"), *searching(FILMS, "mover", 60 * DAY)
    deliver(project := make_project(TOML), activity(*events))
    assert grouped(project)[1] == {"ann": {"bob"}, "bob": {"ann"}, "mover": set()}


def test_interests_never_fade_by_the_clock(make_project, in_process):
    deliver(project := make_project(TOML), activity(*searching(DAMS, "old", -9000 * DAY), *searching(DAMS, "new")))
    assert grouped(project)[1] == {"old": {"new"}, "new": {"old"}}


def test_a_user_like_no_one_has_an_empty_group_despite_a_shared_word(make_project, in_process):
    own = " ".join(f"orchid{number}" for number in range(30))
    deliver(project := make_project(TOML), activity(*searching(DAMS, "ann bob"), *searching(f"{own} river", "lone")))
    assert grouped(project)[1] == {"ann": {"bob"}, "bob": {"ann"}, "lone": set()}


def test_forms_of_a_word_match_and_say_so(make_project, in_process):
    deliver(project := make_project(TOML), activity(*searching("lobbying", "ann"), *searching("lobbyists", "bob")))
    assert grouped(project)[1]["ann"] == {"bob"} and rows_of(project, VIGS)[0]["shared"] == ["lobby…"]


def test_fifty_nearest_are_listed_and_any_further_members(make_project, in_process):
    def users(name, count):
        return " ".join(f"{name}{number}" for number in range(count))

    events = (
        *searching(DAMS, users("dams", 60)),
        *searching(FILMS, users("films", 3)),
        *searching("tax", users("tax", 90)),
    )
    deliver(project := make_project(TOML + "max_members = 70"), activity(*events))
    outcome, groups = grouped(project)
    listed = project.lake.read(VIGS)["user_id"].to_pylist()
    sizes = [(listed.count(user), len(groups[user])) for user in ("films0", "dams0", "tax0")]
    assert sizes == [(50, 2), (59, 59), (70, 70)] and "90 users" in outcome.notes[0]


@pytest.mark.parametrize("preset", ["default", "paper"])
@pytest.mark.parametrize("texts", [[], [None], ["dam"], ["dam", "film"]])
def test_logs_too_small_for_any_group(make_project, in_process, preset, texts):
    project = make_project(TOML + f'preset = "{preset}"')
    deliver(project, activity(*((f"user{number}", 0, "Search", text) for number, text in enumerate(texts))))
    assert not any(grouped(project)[1].values())


def test_true_groups_that_match_no_user_grade_nothing(make_project, in_process):
    deliver(project := make_project(TOML), activity(*searching(DAMS, "ann bob")))
    project.lake.replace(GROUPS, pa.table({"user_id": ["ANN", "BOB"], "group": ["x", "x"]}))
    outcome = grouped(project)[0]
    assert "f" not in outcome.counts and "2 users in the groups file" in outcome.notes[0]
