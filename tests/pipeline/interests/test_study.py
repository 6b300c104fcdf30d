import pyarrow as pa
import pyarrow.compute as pc
import pytest

from pipeline.demo.activity import simulate
from pipeline.errors import UserError
from pipeline.interests import study
from pipeline.interests.tables import INTEREST_STUDY
from pipeline.logs.tables import GROUPS
from tests.pipeline.interests.logs import NOON, TOML, deliver, deliver_team, rows_of


def first_day():
    events, truth = simulate(0)
    return events.filter(pc.field("timestamp") < NOON.replace(hour=23)), truth


def test_trials_give_figure_2_and_are_done_until_something_changes(make_project):
    deliver_team(project := make_project(TOML), first_day())
    left = {"modeler-lda", "modeler-semantic", "modeler-t2scm"}
    for name in set(study.trials(project)) - left:
        study.run_trial(project, name)
    rows = rows_of(project, INTEREST_STUDY)
    curve = {row["minutes"]: row["f"] for row in rows if row["variant"] == "tf, default, 30 min"}
    assert len(curve) > 3 and curve[5] <= curve[None] > 0.9
    assert {"tf, paper, 10 min", "tf-idf", "tf-idf with additions", "search", "discard"} < {
        row["variant"] for row in rows
    }
    last = {(row["experiment"], row["variant"]): row for row in rows if row["minutes"] is None}
    assert last["unrelated users", "RAMA"]["f"] > 0.8
    assert last["lone users", "RAMA"]["lone_grouped"] < last["lone users", "tf-idf"]["lone_grouped"]
    assert set(study.trials(project)) == left
    assert study.trials(make_project(TOML + "aging = 0.2", project.root)) == list(study.TRIALS)


def test_a_modeler_that_cannot_load_is_skipped_with_the_reason(make_project, capsys):
    deliver_team(project := make_project(TOML + 'modeler = "t2scm"\npretrained = "."'), first_day())
    study.run_trial(project, "modeler-t2scm")
    assert "Skipped modeler-t2scm" in capsys.readouterr().out and "modeler-t2scm" in study.trials(project)


def test_there_is_no_study_without_true_groups(make_project):
    deliver(project := make_project(TOML), first_day()[0])
    assert study.trials(project) == []
    project.lake.replace(GROUPS, pa.table({"user_id": ["nobody"], "group": ["one"]}))
    with pytest.raises(UserError, match="No user in the groups file"):
        study.run_trial(project, "tf-idf")
