"""`prowess demo`."""

from pathlib import Path

from pipeline.cli import init, query
from pipeline.config import FILE_NAME
from pipeline.console import console
from pipeline.demo.files import write_logs
from pipeline.errors import UserError
from pipeline.project import Project
from pipeline.runner import run_stages
from pipeline.stages import stages_of

MARK = "simulated"

LEADERBOARD = """
select model, metric, round(validation, 3) as validation, round(test, 3) as test, champion
from leaderboard order by validation desc, model"""
GROUP = """
select user_id, rank, member_id, round(similarity, 2) as similarity
from vigs where in_group and user_id = (select min(user_id) from vigs where in_group) order by rank"""


def run(directory: Path) -> None:
    logs = directory / MARK
    if directory.exists() and not logs.is_dir() and (directory.is_file() or any(directory.iterdir())):
        raise UserError(f"{directory} holds other files. Give the demo a new or empty folder.")
    if not (directory / FILE_NAME).exists():
        console.print("Simulating a photo editor's users and a team of analysts...")
        write_logs(logs)
        usage, labels, activity, groups = (
            str(logs / name) for name in ("usage", "expert.csv", "activity.jsonl", "groups.csv")
        )
        init.run(directory, [usage], [labels], [activity], groups)
    project = Project(directory)
    console.print()
    run_stages(project, stages_of(project.config))
    for title, sql in (
        ("Who is an expert? The models, by AUC:", LEADERBOARD),
        ("One analyst's interest group:", GROUP),
    ):
        console.print(f"\n{title}", style="bold")
        query.run(directory, sql, "table")
    console.print(f"\nThe report: {project.reports / 'report.html'}", style="bold")
    console.print(f"Next: prowess status --project {directory}")
