"""One project with skills and interests, run on Spark through the command line and then used as people use it."""

import json
import os
import shutil
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from pipeline.catalog import TABLES
from pipeline.cli.main import main
from pipeline.project import Project
from pipeline.stages import stages_of
from tests.example import assert_same_tables, example_project, prowess, rows_of, run_dag

USER, DEVICE = "user0007", "laptop-4f2a"


@pytest.fixture(scope="module")
def finished(make_project):
    project = example_project(make_project)
    logs = project.root / "logs"
    # The same person in every place where an id can be: devices, rejects, a folder's name, and the activity log.
    (logs / f"usage/of={USER}").mkdir()
    (logs / f"usage/of={USER}/web.csv").write_text(
        "user_id,device_id,timestamp,action\n"
        f",{DEVICE},2026-01-05 09:00:00,open\n{USER},{DEVICE},2026-01-05 09:01:00,save\n{USER},,never,save\n"
    )
    analyst = json.loads((logs / "activity.jsonl").read_text().partition("\n")[0])["user_id"]
    for path in (logs / "activity.jsonl", logs / "groups.csv"):
        path.write_text(path.read_text().replace(f'"{analyst}"', f'"{USER}"'))
    output = prowess("run", "--project", project.root)
    assert all(line.startswith(("✓", "    ")) for line in output.splitlines()), output
    return project


@pytest.fixture
def copy(finished, tmp_path):
    return Project(shutil.copytree(finished.root, tmp_path / "a copy"))


def test_every_user_is_scored_and_every_stage_and_model_is_a_run(finished):
    assert len(rows_of(finished, "scores")) == pq.read_table(finished.root / "out/scores.parquet").num_rows == 200
    client, experiment = finished.tracking.client, finished.tracking.experiment
    stages = {run.info.run_name: run for run in client.search_runs([experiment("stages")])}
    assert set(stages) >= {stage.name for stage in stages_of(finished.config)}
    sessionize = stages["sessionize"]
    assert sessionize.data.params["sessions.gap_minutes"] == "30.0"
    assert [given.dataset.name for given in sessionize.inputs.dataset_inputs] == ["usage_log"]
    assert sessionize.data.metrics["rows.sessions"] == len(rows_of(finished, "sessions"))
    models = {run.info.run_id for run in client.search_runs([experiment("models")])}
    assert models >= set(finished.lake.read(TABLES["leaderboard"])["run_id"].to_pylist())


@pytest.mark.parametrize(
    ("command", "says"),
    [(["run"], "Nothing to do"), (["status"], "up to date"), (["query", "from scores"], USER), (["run", "-h"], "vigs")],
    ids=["a second run", "status", "query", "help"],
)
def test_light_commands_do_no_work_and_import_nothing_heavy(finished, command, says):
    versions = [finished.lake.snapshot(table).version for table in TABLES.values()]
    output = prowess(*command, "--project", finished.root, env=os.environ | {"PYTHONPROFILEIMPORTTIME": "1"})
    imported = {line.rpartition("|")[2].strip() for line in output.splitlines() if line.startswith("import time")}
    assert says in output
    assert "pipeline.stages" in imported
    assert not imported & {"pyspark", "torch", "mlflow", "airflow"}
    assert [finished.lake.snapshot(table).version for table in TABLES.values()] == versions


def test_airflow_makes_the_same_tables(finished, make_project, tmp_path):
    pytest.importorskip("airflow")
    project = make_project((finished.root / "prowess.toml").read_text(), tmp_path / "{{ 1 + }} $(x)")
    shutil.copytree(finished.root / "logs", project.root / "logs")
    run_dag("prowess_nightly", project.root, tmp_path / "airflow")
    assert_same_tables(project, finished)


def test_a_moved_project_goes_on_working(finished, copy, in_process, capsys):
    import mlflow

    hidden = finished.root.rename(finished.root.with_name("hidden"))
    try:
        main(["run", "--project", str(copy.root)])
        (copy.root / "logs/usage/new.csv").write_text("user_id,timestamp,action\nnewcomer,2026-03-05 09:00:00,open\n")
        for stage in ("features", "--alone score"):
            main(["run", *stage.split(), "--project", str(copy.root)])
        assert "files 1, read 1," in capsys.readouterr().out
        assert len(rows_of(copy, "scores")) == 201
        assert mlflow.models.get_model_info("models:/prowess.expert@champion").signature
        assert not finished.root.exists()
    finally:
        hidden.rename(finished.root)


def mentions(root, words):
    """The project's files, other than the raw ones, that hold any of these words once they are decoded."""
    found = []
    for path in root.rglob("*"):
        if path.is_file() and path.relative_to(root).parts[0] != "logs":
            content = str(path.relative_to(root)).encode() + path.read_bytes()
            if path.suffix == ".parquet":
                # As dictionaries, so that entries which no row uses are seen too.
                file = pq.ParquetFile(path, read_dictionary=[column.path for column in pq.ParquetFile(path).schema])
                for rows in map(file.read_row_group, range(file.num_row_groups)):
                    chunks = (getattr(chunk, "values", chunk) for column in rows.columns for chunk in column.chunks)
                    content += repr([getattr(chunk, "dictionary", chunk).to_pylist() for chunk in chunks]).encode()
            found += [path.relative_to(root) for word in words if word.encode() in content]
    return found


def test_a_forgotten_user_is_nowhere_and_stays_out(copy, in_process, capsys):
    project, words = ["--project", str(copy.root)], (USER, DEVICE)
    main(["explain", USER, *project])
    (copy.root / "logs/usage/more.csv").write_text(f"user_id,timestamp,action\n{USER},2026-01-05 09:02:00,crop\n")
    main(["run", "sessionize", *project])
    # What a killed run leaves: a file that was never committed, and one in the exchange.
    copy.lake.write(TABLES["groups"], pa.table({"user_id": [USER], "group": ["x"]}))
    Path(copy.lake.uri, "_scratch/left.arrows").write_text(USER)
    others = [row for row in rows_of(copy, "sessions") if row["user_id"] != USER]
    places = {path.parts[1] if path.parts[0] == "lake" else path.parts[0] for path in mentions(copy.root, words)}
    assert places >= {"usage_log", "rejects", "files", "device_days", "scores", "vigs", "reports", "out", "_scratch"}

    capsys.readouterr()
    main(["forget", USER, "--yes", *project])
    assert mentions(copy.root, words) == []
    said = capsys.readouterr().out
    assert all(part in said for part in ("1 linked device", "Raw files are untouched", "prowess.expert version 1"))

    (copy.root / "logs/usage/later.csv").write_text(
        "user_id,device_id,timestamp,action\n"
        f"{USER},,2026-02-05 09:00:00,open\n,{DEVICE},2026-02-06 09:00:00,open\n{USER},,,\n"
    )
    main(["backfill", "--from", "2026-01", "--to", "2026-02", *project])
    main(["run", *project])
    assert mentions(copy.root, words) == []
    assert rows_of(copy, "sessions") == others


@pytest.mark.parametrize(
    ("file", "content", "cause", "unwritten"),
    [
        ("logs/expert.csv", None, "No labels files at", "usage_log"),
        ("logs/usage/2026-01.csv", "user_id,action\nann,open\n", "2026-01.csv: has no timestamp", "usage_log"),
        ("logs/expert.csv", "user_id,label\n" + "".join(f"x{n},{n % 2}\n" for n in range(99)), "match", "candidates"),
        ("logs/expert.csv", "user_id,label\nuser0001,1\nuser0002,0\n", "too few labels", "candidates"),
    ],
    ids=["a missing file", "a missing column", "labels that match no user", "too few labels"],
)
def test_bad_input_is_one_message_and_nothing_half_written(make_project, in_process, file, content, cause, unwritten):
    project = example_project(make_project, 'network = "none"')
    path = project.root / file
    path.write_text(content) if content else path.unlink()
    with pytest.raises(SystemExit) as stop:
        main(["run", "score", "--project", str(project.root)])
    assert stop.value.code.startswith("error: ")
    assert cause in stop.value.code
    assert project.lake.snapshot(TABLES[unwritten]).rows == project.lake.snapshot(TABLES["scores"]).rows == 0


def test_a_log_that_has_stopped_arriving_fails_the_check(copy):
    main(["status", "--check", "--project", str(copy.root)])
    with (copy.root / "prowess.toml").open("a") as settings:
        settings.write("[airflow]\nquiet_hours = 1e-6\n")
    with pytest.raises(SystemExit, match="No new usage events have arrived"):
        main(["status", "--check", "--project", str(copy.root)])
