"""Default settings on public logs with known groups, which are used for grading alone."""

import pyarrow as pa
import pytest
from pyarrow import csv, json

from pipeline.interests.replay import replay
from pipeline.interests.vigs import vigs
from pipeline.lake.table import TIME
from tests.pipeline.interests.logs import TOML, deliver_team


@pytest.mark.parametrize(
    ("name", "first_events", "goals"),
    [
        ("provenance", None, {"precision": 0.98, "recall": 0.98}),
        ("provenance", 10, {"r_precision": 0.85}),
        ("provenance", 30, {"r_precision": 0.95}),
        ("trec2012", None, {"r_precision": 0.71, "f": 0.63}),
        ("wikispeedia", None, {"r_precision": 0.32, "f": 0.31}),
    ],
)
def test_accuracy(make_project, in_process, real_data, name, first_events, goals):
    events = json.read_json(real_data / "interests" / name / "events.jsonl.gz").to_pandas()
    events = events.groupby("user_id").head(first_events or len(events)).assign(position=lambda rows: rows.index)
    rows = pa.Table.from_pandas(events, preserve_index=False)
    rows = rows.drop_columns("timestamp").append_column("timestamp", rows["timestamp"].cast(TIME))
    deliver_team(project := make_project(TOML), (rows, csv.read_csv(real_data / "interests" / name / "answers.csv")))
    replay(project)
    counts = vigs(project).counts
    print(counts)
    assert all(counts[metric] >= goal for metric, goal in goals.items())
