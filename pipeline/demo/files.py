"""The demo's raw files, as an application and a survey would leave them."""

import json
from pathlib import Path

import pyarrow.compute as pc
from pyarrow import csv

from pipeline.demo import activity, usage


def write_logs(folder: Path, users: int = 1000, seed: int = 0) -> None:
    (folder / "usage").mkdir(parents=True, exist_ok=True)
    editor = usage.simulate(users, seed)
    events = editor.events.select(["user_id", "timestamp", "action"]).sort_by("timestamp")
    months = pc.strftime(events["timestamp"], "%Y-%m")
    for month in months.unique():
        csv.write_csv(events.filter(pc.equal(months, month)), folder / "usage" / f"{month}.csv")
    # As in life, not everyone answered the survey.
    csv.write_csv(editor.labels.slice(0, users * 4 // 5), folder / "expert.csv")

    analysts, groups = activity.simulate(seed)
    lines = (json.dumps(event, default=str) + "\n" for event in analysts.to_pylist())
    (folder / "activity.jsonl").write_text("".join(lines))
    csv.write_csv(groups, folder / "groups.csv")
