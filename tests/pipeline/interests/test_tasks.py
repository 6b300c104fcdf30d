import pytest

from pipeline.demo.activity import CASES, simulate
from pipeline.interests import tasks as stage
from pipeline.interests.replay import replay
from pipeline.interests.tables import INTEREST_TASKS, USER_TASKS
from tests.pipeline.interests.logs import TOML, activity, deliver, rows_of

pytestmark = pytest.mark.usefixtures("in_process")


def night(project, rows, replace=False):
    deliver(project, rows, replace)
    replay(project)
    stage.tasks(project)
    return {row["user_id"]: row for row in rows_of(project, USER_TASKS)}


@pytest.mark.parametrize("sample", [5000, 120])
def test_each_case_of_the_team_is_a_task_named_by_its_words(make_project, monkeypatch, sample):
    monkeypatch.setattr(stage, "SAMPLE", sample)
    events, truth = simulate(0)
    night(project := make_project(TOML), events)
    case = dict(zip(*truth.to_pydict().values(), strict=True))
    rows = [row for row in rows_of(project, USER_TASKS) if case[row["user_id"]] in CASES]
    named = [set(row["name"].split(", ")) < set(CASES[case[row["user_id"]]].split()) for row in rows]
    assert len(rows) > 144 and sum(named) > 0.9 * len(rows)
    assert sum(row["users"] >= 6 for row in rows_of(project, INTEREST_TASKS)) == len(CASES)


def test_ids_hold_from_night_to_night_and_are_never_reused(make_project):
    def team(name, size, text):
        return [(f"{name}{number}", 0, "Search", text) for number in range(size)]

    project = make_project(TOML)
    first = night(
        project, activity(*team("dam", 3, "dam river"), *team("film", 2, "film actor"), *team("lone", 1, "owl"))
    )
    later = activity(*team("tax", 9, "tax return"), *team("film", 5, "film actor camera"))
    second = night(project, later, replace=True)
    assert "lone0" not in first and second["film0"]["task_id"] == first["film0"]["task_id"]
    assert second["tax0"]["task_id"] not in {row["task_id"] for row in first.values()}


@pytest.mark.parametrize("texts", [[], ["dam"], ["dam", "film"]])
def test_logs_too_small_for_any_task(make_project, texts):
    assert night(make_project(TOML), activity(*((text, 0, "Search", text) for text in texts))) == {}
