"""`prowess run`."""

from pathlib import Path

from pipeline.project import Project
from pipeline.runner import run_stages
from pipeline.stages import select


def run(project: Path, stages: list[str], alone: bool, no_promote: bool) -> None:
    opened = Project(project)
    chosen = select(opened.config, stages, alone)
    run_stages(opened, [stage for stage in chosen if not (no_promote and stage.name == "promote")])
