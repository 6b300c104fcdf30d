"""Loading or reloading months of logs."""

import re
from collections.abc import Sequence
from datetime import date
from functools import partial

from pipeline.console import console, counted
from pipeline.errors import UserError
from pipeline.logs.ingest import ingest
from pipeline.logs.kinds import ACTIVITY, USAGE
from pipeline.logs.ledger import Ledger, finish_commits
from pipeline.logs.tables import SESSIONS
from pipeline.project import Project
from pipeline.runner import run_stage, run_stages
from pipeline.servers import check_servers
from pipeline.skills.tables import CHAMPIONS
from pipeline.stages import select

NOTE = "backfill"


def months_between(first: str, last: str) -> list[date]:
    """The first day of each month, from two months written as YYYY-MM."""
    numbers = []
    for option, month in (("--from", first), ("--to", last)):
        if not (match := re.fullmatch(r"([12]\d{3})[-/](0?[1-9]|1[0-2])", month)):
            raise UserError(f"{option} takes a month such as 2026-01, not {month!r}.")
        numbers.append(12 * int(match[1]) + int(match[2]) - 1)
    if numbers[0] > numbers[1]:
        raise UserError(f"--from {first} is after --to {last}.")
    return [date(number // 12, number % 12 + 1, 1) for number in range(numbers[0], numbers[1] + 1)]


def backfill(project: Project, months: Sequence[date]) -> None:
    """Load new files and read again those with events in `months`, then bring what is built on them up to date once.

    The months still to do are noted after each one, so the same backfill goes on where a killed one stopped.
    """
    lake, span = project.lake, [str(months[0]), str(months[-1])]
    logs = {log.name: log for log in (USAGE, ACTIVITY) if getattr(project.config, log.name)}
    problems: dict[str, None] = {}
    check_servers(project.config)
    with project.lock("backfill"):
        note = lake.read_note(NOTE)
        if not note or note["span"] != span:
            finish_commits(project)
            steps = [step for name in logs for step in _steps(name, Ledger.load(lake, logs[name]), months)]
            note = {"span": span, "steps": steps}
        while note["steps"]:
            lake.write_note(NOTE, note)
            name, label, loads = note["steps"].pop(0)
            [stage] = select(project.config, [f"ingest_{name}"])
            console.print(f"{name.capitalize()}: {label}")
            with project.lock(stage.branch):
                outcome = run_stage(project, stage, partial(ingest, log=logs[name], reread=set(loads)))
            problems |= dict.fromkeys(outcome.problems)
        lake.write_note(NOTE, None)
    built = [stage for name, stage in (("usage", "sessionize"), ("activity", "replay")) if name in logs]
    ingests = select(project.config, [f"ingest_{name}" for name in logs])
    run_stages(project, [stage for stage in select(project.config, built) if stage not in ingests], quiet=True)
    _score_months(project, months)
    if problems:
        raise UserError("\n".join(problems))


def _score_months(project: Project, months: Sequence[date]) -> None:
    """With the champions that there are: a backfill trains no skill model."""
    if not project.config.labels:
        return
    if not project.lake.snapshot(CHAMPIONS).rows:
        console.print("There is no champion yet. To score these months, `prowess run`, then backfill them again.")
        return
    from pipeline.skills.score import score_month

    [features] = select(project.config, ["features"], alone=True)
    run_stages(project, [features], quiet=True)
    days = project.lake.snapshot(SESSIONS).partitions
    for month in months:
        if days and min(days)[:7] <= f"{month:%Y-%m}" <= max(days)[:7]:
            with project.lock(features.branch):
                console.print(f"✓ {month:%Y-%m}: {counted(score_month(project, month), 'score')} as of the month's end")


def _steps(log: str, ledger: Ledger, months: Sequence[date]) -> list[tuple[str, str, list[str]]]:
    """Each step's log, label and loads to read again. A file that spans months is read in the first of them."""
    loads: dict[date, list[str]] = {month: [] for month in months}
    for load, entry in ledger.loads.items():
        if touched := {day.replace(day=1) for day in entry.days} & set(months):
            loads[min(touched)].append(load)
    return [(log, "new files", []), *((log, f"{month:%Y-%m}", own) for month, own in loads.items() if own)]
