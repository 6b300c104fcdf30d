"""The paper's study on a project's own logs, as independent trials. It never moves a champion.

A trial is one row for one task, and its finished MLflow run is its only record, so trials can run in any order and in
any number of processes.
"""

import os
from dataclasses import replace
from functools import lru_cache
from typing import Any

import pyarrow as pa

from pipeline.errors import UserError
from pipeline.fingerprint import fingerprint
from pipeline.logs.tables import LABELS
from pipeline.project import Project
from pipeline.skills.examples import gather, labels_of, metric_of
from pipeline.skills.features import representation_of
from pipeline.skills.results import grades
from pipeline.skills.tables import HISTORIES, LEADERBOARD
from training.skills.features import Features
from training.skills.splits import TEST, folds_of
from training.skills.study import GRIDS, Study, rows, run_row


def trials(project: Project) -> list[str]:
    """Those not yet done for the current data and settings."""
    done = _results(project)
    return [name for name in _every_trial(project) if name not in done]


def run_trial(project: Project, name: str) -> None:
    if name not in _every_trial(project):
        raise UserError(f"The skills study has no trial {name!r}.")
    task, model = name.split(": ", 1)
    key = _key(project)
    study = _study(project, task, key)
    tags = {"study": "skills", "study_key": key, "task": task, "model": model, "metric": study.metric}
    inputs = [project.lake.snapshot(table) for table in (HISTORIES, LABELS)]
    with project.tracking.run("studies", name, {"skills": project.config.skills.model_dump()}, tags, inputs) as run:
        chosen, scores = run_row(study, model)
        for setting, value in chosen.items():
            run.client.log_param(run.id, setting, value)
        splits = {"validation": study.validation, "test": folds_of(study.features.histories.seeds) == TEST}
        for split, users in splits.items():
            figures = grades(split, study.metric, study.labels[users], scores[users])
            run.metrics({f"{study.metric}_{figure}": value for figure, value in figures.items()})


def finish(project: Project) -> None:
    """Put the finished trials on the leaderboard."""
    done = _results(project)
    results = [done[name] for name in _every_trial(project) if name in done]
    project.lake.replace(LEADERBOARD, pa.Table.from_pylist(results, LEADERBOARD.schema), "study")


def _every_trial(project: Project) -> list[str]:
    tasks = [source.task for source in project.config.labels]
    return [f"{task}: {model}" for task in tasks for model in rows(metric_of(labels_of(project, task)))]


def _key(project: Project) -> str:
    tables = [project.lake.snapshot(table).identity for table in (HISTORIES, LABELS)]
    return fingerprint(tables, project.config.skills.model_dump())


def _results(project: Project) -> dict[str, dict[str, Any]]:
    wanted = f"tags.study_key = '{_key(project)}' and attributes.status = 'FINISHED'"
    results = {}
    for run in project.tracking.client.search_runs(
        [project.tracking.experiment("studies")], wanted, max_results=10_000
    ):
        row = {name: run.data.tags[name] for name in ("task", "model", "metric")}
        figures = {name.removeprefix(f"{row['metric']}_"): value for name, value in run.data.metrics.items()}
        results[f"{row['task']}: {row['model']}"] = row | figures | {"run_id": run.info.run_id, "champion": False}
    return results


@lru_cache(maxsize=1)
def _study(project: Project, task: str, key: str) -> Study:
    """Kept for the process's next trial. Read without Spark, which takes longer to start than most trials run."""
    settings, representation = project.config.skills, representation_of(project)
    owner = f"study-{os.getpid()}"
    examples = gather(project, task, representation.vocabulary, owner, lambda work, items, _: list(map(work, items)))
    grid = GRIDS[settings.study]
    grid = replace(grid, network=replace(grid.network, effort=grid.network.effort * settings.effort))
    return Study(Features(examples.histories, representation, {}), examples.labels, examples.metric, grid)
