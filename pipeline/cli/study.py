"""`prowess study`."""

import json
from pathlib import Path

from pipeline import study
from pipeline.console import console, counted, progress
from pipeline.project import Project


def run(project: Path, plan: Path | None, trial: str | None) -> None:
    opened = Project(project)
    if trial:
        study.run_trial(opened, trial)
        return
    trials = study.prepare(opened)
    if plan:
        plan.write_text(json.dumps(trials))
        return
    console.print(f"{counted(len(trials), 'trial')} to run.")
    with progress("Study", len(trials)) as show:
        for done, name in enumerate(trials, 1):
            study.run_trial(opened, name)
            console.print(f"✓ {done}/{len(trials)} {name}")
            show(done)
    study.finish(opened)
    console.print("The results are in the report, and in MLflow's studies experiment.")
