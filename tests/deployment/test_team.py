"""A team's set-up: the real scheduler and an MLflow server on PostgreSQL, and a Spark cluster of two workers.

The tests are one story, and run in order.
"""

import json
import os
import shutil
import signal
import stat
import subprocess
import sys
from contextlib import ExitStack
from types import SimpleNamespace
from urllib.request import Request, urlopen

import pytest

from pipeline.project import Project
from pipeline.runner import run_stages
from pipeline.stages import stages_of
from tests.deployment.servers import (
    HOST,
    LOOPBACK,
    PASSWORD,
    Cluster,
    family,
    free_port,
    kill_tree,
    listening,
    mlflow_server,
    postgres,
    running,
    survivors,
    wait_until,
)
from tests.example import assert_same_tables, example_project, prowess, rows_of

SETTINGS = """network = "none"
[mlflow]
uri = "http://team:{password}@127.0.0.1:{port}"
[airflow]
schedule = "@yearly"
retry_minutes = 0
training_pool = "gpus"
"""
OF_THE_LOGS = ("usage_log", "activity_log", "sessions", "labels", "segment_models", "vigs", "user_embeddings")


class Airflow:
    def __init__(self, url, password):
        self.url, self.token = url, ""
        self.token = self.call("auth/token", {"username": "admin", "password": password})["access_token"]

    def call(self, path, body=None):
        headers = {"Content-Type": "application/json", "Authorization": f"Bearer {self.token}"}
        with urlopen(Request(f"{self.url}/{path}", body and json.dumps(body).encode(), headers)) as response:
            return json.load(response)

    def trigger(self, dag, **conf):
        self.call(f"api/v2/dags/{dag}/dagRuns", {"logical_date": None, "conf": conf})

    def finished(self, dag, count):
        """The DAG's runs, once there are `count` and all have ended."""

        def runs():
            found = self.call(f"api/v2/dags/{dag}/dagRuns")["dag_runs"]
            return len(found) == count and all(run["state"] in ("success", "failed") for run in found) and found

        return wait_until(runs, f"{count} runs of {dag}", 900, pause=3)


@pytest.fixture(scope="module")
def team(make_project, tmp_path_factory):
    folder = tmp_path_factory.mktemp("team")
    with ExitStack() as stack:
        cluster = stack.enter_context(Cluster(folder))
        database = stack.enter_context(postgres("airflow", "mlflow"))
        mlflow = stack.enter_context(mlflow_server(folder, f"{database}/mlflow"))
        settings = SETTINGS.format(password=PASSWORD, port=mlflow.port) + cluster.settings
        project = example_project(make_project, settings, folder / "project")
        shutil.move(project.root / "logs/usage/2026-02.csv", folder)
        cluster.ready()
        mlflow.ready()

        port, output = free_port(), folder / "up.txt"
        command = [sys.executable, "-m", "pipeline", "up", "--project", project.root, f"--airflow-port={port}"]
        environment = os.environ | {"AIRFLOW__DATABASE__SQL_ALCHEMY_CONN": f"{database}/airflow"}
        up = subprocess.Popen(
            command, env=environment, stdout=stack.enter_context(output.open("w")), stderr=subprocess.STDOUT
        )
        stack.callback(kill_tree, up.pid)
        wait_until(lambda: "Ctrl-C" in output.read_text() or up.poll() is not None, "prowess up", 300)
        assert up.poll() is None, output.read_text()
        password = json.loads((project.root / "airflow/password.json").read_text())["admin"]
        airflow = Airflow(f"http://{HOST}:{port}", password)
        yield SimpleNamespace(**locals())


def test_a_night_survives_the_loss_of_a_spark_worker(team):
    wait_until(lambda: running(family(team.cluster.workers[0].process.pid), "pyspark.daemon"), "a worker's task", 400)
    processes = family(team.up.pid)
    assert not any(PASSWORD in " ".join(process.info["cmdline"]) for process in processes)
    assert {address.ip for address in listening(processes)} <= LOOPBACK
    team.cluster.workers[0].kill()
    team.cluster.workers[0].start()

    [night] = team.airflow.finished("prowess_nightly", 1)
    assert (night["run_type"], night["state"]) == ("scheduled", "success")
    task = f"api/v2/dags/prowess_nightly/dagRuns/{night['dag_run_id'].replace('+', '%2B')}/taskInstances/train"
    assert team.airflow.call(task)["pool"] == "gpus"
    run_id = team.project.lake.read_note("train")["run_id"]
    assert team.airflow.call(f"{task}/links")["extra_links"]["MLflow run"].endswith(run_id)


def test_a_second_night_beside_a_backfill_survives_a_killed_trainer_and_matches_prowess_run(team, make_project):
    project, champions_scores = team.project, rows_of(team.project, "scores")
    shutil.move(team.folder / "2026-02.csv", project.root / "logs/usage")
    team.airflow.trigger("prowess_nightly")
    team.airflow.trigger("prowess_backfill", **{"from": "2026-01", "to": "2026-01"})

    def training():
        assert rows_of(project, "scores") == champions_scores
        tracking = project.tracking
        return tracking.client.search_runs(
            [tracking.experiment("stages")], "tags.stage = 'train' and status = 'RUNNING'"
        )

    wait_until(training, "the trainer", 600, pause=1)
    [trainer] = running(family(team.up.pid), "--alone", "train")
    trainer.kill()
    assert rows_of(project, "scores") == champions_scores
    runs = team.airflow.finished("prowess_nightly", 2) + team.airflow.finished("prowess_backfill", 1)
    assert [run["state"] for run in runs] == ["success"] * 3

    # The same two nights on a laptop.
    laptop = example_project(make_project, 'network = "none"')
    february = shutil.move(laptop.root / "logs/usage/2026-02.csv", laptop.root)
    run_stages(laptop, stages_of(laptop.config))
    shutil.move(february, laptop.root / "logs/usage")
    run_stages(laptop, stages_of(laptop.config))
    assert_same_tables(project, laptop, (*OF_THE_LOGS, "candidates", "scores"))


def test_ctrl_c_leaves_no_process_behind(team):
    assert stat.S_IMODE((team.project.root / "airflow/password.json").stat().st_mode) == 0o600
    assert team.password not in team.output.read_text()
    processes = family(team.up.pid)
    team.up.send_signal(signal.SIGINT)
    assert team.up.wait(60) == 0
    assert survivors(processes) == []


def test_while_mlflow_is_down_scores_stay_readable_and_the_next_run_catches_up(team):
    project = ["--project", team.project.root]
    (team.project.root / "logs/usage/new.csv").write_text(
        "user_id,timestamp,action\nnewcomer,2026-03-05 09:00:00,open\n"
    )
    team.mlflow.kill()
    refusal = prowess("run", *project, fails=True)
    assert "The MLflow server at" in refusal
    assert PASSWORD not in refusal
    assert prowess("query", "--format=csv", "select count(*) as n from scores", *project).split() == ["n", "200"]
    team.mlflow.start().ready()
    assert "kept 1," in prowess("run", "sessionize", *project)


def test_the_planted_password_is_in_no_output_log_or_run(team):
    written = [*team.project.root.rglob("*"), *team.folder.glob("mlartifacts/**/*"), team.output]
    leaks = [path for path in written if path.is_file() and PASSWORD.encode() in path.read_bytes()]
    assert [path.name for path in leaks] == ["prowess.toml"]
    client = Project(team.project.root).tracking.client
    runs = client.search_runs([experiment.experiment_id for experiment in client.search_experiments()])
    assert len(runs) > 20
    assert PASSWORD not in repr([runs, client.search_model_versions()])
