import os
import subprocess
import sys

import pytest

from pipeline.config import load_config
from pipeline.stages import stages_of
from tests.example import QUICK, run_dag


@pytest.fixture
def dags(tmp_path, tmp_path_factory, monkeypatch):
    monkeypatch.setenv("AIRFLOW_HOME", str(tmp_path_factory.getbasetemp() / "airflow"))
    pytest.importorskip("airflow")
    from pipeline.dags.factory import project_dags

    def make(before="", after="", **default_args):
        (tmp_path / "prowess.toml").write_text(before + QUICK + after)
        return project_dags(tmp_path, **default_args)

    return make


def test_the_nightly_dag_is_the_stage_list_with_skills_and_interests_side_by_side(dags, tmp_path):
    nightly = dags()["prowess_nightly"]
    stages = stages_of(load_config(tmp_path))
    branches = {stage.name: stage.branch for stage in stages}
    for stage in stages:
        task = nightly.get_task(stage.name)
        assert task.command == ["run", "--alone", stage.name]
        assert task.doc_md and task.outlets and task.retries and task.execution_timeout
        assert stage.branch == "report" or {branches[name] for name in task.upstream_task_ids} <= {stage.branch}
    assert nightly.get_task("score").get_flat_relative_ids(upstream=True) >= {"ingest_usage", "train", "promote"}
    assert [task.task_id for task in nightly.leaves] == ["all_well"]


def test_a_team_names_its_project_places_training_and_hears_of_failures(dags):
    settings = (
        '[airflow]\nafter_asset = "raw"\npython = "/opt/p/bin/python"\ntraining_pool = "gpus"\ntraining_queue = "gpu"'
    )
    found = dags('name = "editor"\n', settings, on_failure_callback=print)
    assert list(found) == ["editor_nightly", "editor_backfill", "editor_study"]
    nightly = found["editor_nightly"]
    assert [asset.name for asset in nightly.schedule] == ["raw"]
    assert "editor.scores" in [asset.name for asset in nightly.get_task("score").outlets]
    for task in (nightly.get_task("train"), found["editor_study"].get_task("trial")):
        assert (task.pool, task.queue) == ("gpus", "gpu")
    score = nightly.get_task("score")
    assert (score.pool, score.python, score.on_failure_callback) == ("default_pool", "/opt/p/bin/python", [print])


def test_airflow_needs_none_of_the_numeric_libraries(dags, tmp_path):
    dags()
    absent = ["numpy", "pyarrow", "pyspark", "torch", "mlflow", "deltalake", "duckdb", "numba", "scipy"]
    script = f"import sys; sys.modules.update(dict.fromkeys({absent})); import pipeline.dags.from_environment"
    subprocess.run([sys.executable, "-c", script], env=os.environ | {"PROWESS_PROJECT": str(tmp_path)}, check=True)


def test_the_study_fans_out_over_the_trials_that_are_left(dags, tmp_path):
    """The interpreter here only notes its arguments, and plans two trials."""
    python = tmp_path / "python"
    python.write_text(
        '#!/bin/sh\necho "$4 $5" >> "$0.calls"\n'
        'case "$6" in --plan=*) echo \'["skills/uni-LR", "interests/{{ odd }}"]\' > "${6#--plan=}";; esac\n'
    )
    python.chmod(0o755)
    dags(after=f'[airflow]\npython = "{python}"')
    run_dag("prowess_study", tmp_path, tmp_path / "airflow")
    whole, trial = f"study --project={tmp_path}", "study --trial="
    first, *trials, last = (tmp_path / "python.calls").read_text().splitlines()
    assert (first, sorted(trials), last) == (whole, [f"{trial}interests/{{{{ odd }}}}", f"{trial}skills/uni-LR"], whole)
