"""A project's Airflow DAGs. Every task runs the `prowess` command, and never through a shell."""

import json
import subprocess
import sys
import tempfile
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

from airflow.providers.standard.operators.empty import EmptyOperator
from airflow.sdk import DAG, Param, task

from pipeline.config import Config, load_config
from pipeline.stages import needs, stages_of

MONTH = r"^\d{4}-\d{2}$"


def project_dags(folder: Path | str) -> list[DAG]:
    """The nightly, backfill and study DAGs, with ids that start with the project's name."""
    root = Path(folder).resolve()
    config = load_config(root)
    return [_nightly(root, config), _backfill(root, config), _study(root, config)]


def _prowess(root: Path, command: str, *arguments: str) -> None:
    line = [sys.executable, "-P", "-m", "pipeline", command, f"--project={root}", *arguments]
    with subprocess.Popen(line, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True) as process:
        try:
            for output in process.stdout or ():
                print(output, end="")
        except BaseException:
            # Airflow stops a task by raising in it. Every stage is safe to kill.
            process.kill()
            raise
    if process.returncode:
        raise RuntimeError(f"prowess {command} failed. The cause is above, in this task's log.")


def _dag(config: Config, kind: str, description: str, **options: Any) -> DAG:
    return DAG(
        f"{config.name}_{kind}",
        description=description,
        start_date=datetime(2026, 1, 1, tzinfo=UTC),
        # A run takes in whatever is new, so missed nights need no runs of their own.
        catchup=False,
        max_active_runs=1,
        default_args={"retries": config.airflow.retries, "retry_delay": timedelta(minutes=5)},
        tags={"prowess"},
        **options,
    )


def _nightly(root: Path, config: Config) -> DAG:
    stages = stages_of(config)

    def run_stage(name: str) -> None:
        _prowess(root, "run", "--alone", name)

    with _dag(config, "nightly", "Bring every table and model up to date.", schedule=config.airflow.schedule) as dag:
        # After a failure the last good tables are still there: one bad file must not hold up the scores.
        tasks = {s: task(run_stage, task_id=s.name, doc_md=s.summary, trigger_rule="all_done")(s.name) for s in stages}
        for stage in stages:
            [tasks[needed] for needed in needs(stage, stages)] >> tasks[stage]
        list(tasks.values()) >> EmptyOperator(task_id="all_well", doc_md="Fails the run if any stage failed.")
    return dag


def _backfill(root: Path, config: Config) -> DAG:
    @task
    def backfill(params: dict[str, str] | None = None) -> None:
        months = params or {}
        _prowess(root, "backfill", f"--from={months['from']}", f"--to={months['to']}")

    months = {end: Param(type="string", pattern=MONTH, description="YYYY-MM") for end in ("from", "to")}
    with _dag(config, "backfill", "Load or reload months of logs.", params=months) as dag:
        backfill()
    return dag


def _study(root: Path, config: Config) -> DAG:
    @task
    def plan() -> list[str]:
        with tempfile.TemporaryDirectory() as folder:
            _prowess(root, "study", f"--plan={folder}/trials.json")
            return json.loads(Path(folder, "trials.json").read_text())

    @task(map_index_template="{{ task.op_kwargs['name'] }}", max_active_tis_per_dag=config.airflow.parallel_trials)
    def trial(name: str) -> None:
        _prowess(root, "study", f"--trial={name}")

    @task(trigger_rule="none_failed")
    def gather() -> None:
        _prowess(root, "study")

    with _dag(config, "study", "Run both papers' experiments.") as dag:
        trial.expand(name=plan()) >> gather()
    return dag
