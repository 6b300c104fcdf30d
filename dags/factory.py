"""A project's Airflow DAGs, made from the list of stages."""

import sys
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

import airflow
from airflow.providers.standard.operators.empty import EmptyOperator
from packaging.version import Version

from pipeline.config import Config, load_config
from pipeline.stages import needs, stages_of

if Version(airflow.__version__) < Version("3.1"):
    raise ImportError(f"prowess needs Airflow 3.1 or later, and this is {airflow.__version__}.")

from airflow.sdk import DAG, Asset, Param
from pipeline.dags.command import PlanStudy, Prowess


def project_dags(folder: Path | str, **default_args: Any) -> dict[str, DAG]:
    """The nightly, backfill and study DAGs by id. `default_args`, such as `on_failure_callback`, go to every task."""
    root = Path(folder).resolve()
    maker = _Maker(root, load_config(root), default_args)
    return {dag.dag_id: dag for dag in (maker.nightly(), maker.backfill(), maker.study())}


@dataclass(frozen=True)
class _Maker:
    root: Path
    config: Config
    default_args: dict[str, Any]

    def nightly(self) -> DAG:
        settings, stages = self.config.airflow, stages_of(self.config)
        schedule = [Asset.ref(name=settings.after_asset)] if settings.after_asset else settings.schedule
        with self._dag("nightly", "Bring every table and model up to date.", schedule=schedule) as dag:
            tasks = {
                stage: Prowess(
                    task_id=stage.name,
                    command=["run", "--alone", stage.name],
                    doc_md=stage.summary,
                    outlets=[Asset(f"{self.config.name}.{name}") for name in stage.writes or [stage.name]],
                    # After a failure the last good tables are still there: one bad file must not hold up the scores.
                    trigger_rule="all_done",
                    **(self._training if stage.trains else {}),
                )
                for stage in stages
            }
            for stage in stages:
                tasks[stage].set_upstream([tasks[needed] for needed in needs(stage, stages)])
            arrivals = Prowess(
                task_id="logs_are_arriving",
                command=["status", "--check"],
                doc_md="Fails if a log has had no new events for `airflow.quiet_hours`.",
                trigger_rule="all_done",
                retries=0,
            )
            arrivals.set_upstream([tasks[stage] for stage in stages if "files" in stage.writes])
            EmptyOperator(task_id="all_well", doc_md="Fails the run if any task failed.") << [*tasks.values(), arrivals]
        return dag

    def backfill(self) -> DAG:
        months = {end: Param(type="string", pattern=r"^\d{4}-\d{2}$", description="YYYY-MM") for end in ("from", "to")}
        with self._dag("backfill", "Load or reload months of logs.", params=months) as dag:
            Prowess(task_id="backfill", command=["backfill"], doc_md="Goes on from the month at which it stopped.")
        return dag

    def study(self) -> DAG:
        with self._dag("study", "Run both papers' experiments.") as dag:
            plan = PlanStudy(task_id="plan", command=["study"], doc_md="Names the trials not yet done.")
            at_once = self.config.airflow.parallel_trials
            trials = Prowess.partial(task_id="trial", max_active_tis_per_dag=at_once, **self._training)
            gather = Prowess(
                task_id="gather", command=["study"], doc_md="Reports the results.", trigger_rule="none_failed"
            )
            trials.expand(command=plan.output) >> gather
        return dag

    @property
    def _training(self) -> dict[str, Any]:
        placement = {"pool": self.config.airflow.training_pool, "queue": self.config.airflow.training_queue}
        return {name: value for name, value in placement.items() if value}

    def _dag(self, kind: str, description: str, **options: Any) -> DAG:
        settings = self.config.airflow
        defaults = {
            "python": settings.python or sys.executable,
            "project": str(self.root),
            "retries": settings.retries,
            "retry_delay": timedelta(minutes=settings.retry_minutes),
            "execution_timeout": timedelta(hours=settings.timeout_hours),
        }
        return DAG(
            f"{self.config.name}_{kind}",
            description=description,
            start_date=datetime(2020, 1, 1, tzinfo=UTC),
            # A run takes in whatever is new, whatever its date, so a missed week needs one run and not seven.
            catchup=False,
            max_active_runs=1,
            default_args=defaults | self.default_args,
            tags={"prowess"},
            **options,
        )
