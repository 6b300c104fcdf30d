"""`prowess backfill`."""

from pathlib import Path

from pipeline.backfill import backfill, months_between
from pipeline.project import Project


def run(project: Path, first: str, last: str) -> None:
    backfill(Project(project), months_between(first, last))
