"""Projects over the simulator's users."""

import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq

from pipeline.demo.usage import simulate
from pipeline.project import Project
from pipeline.runner import run_stages
from pipeline.stages import select

SIMULATION = simulate(160, 1)
EVENTS = SIMULATION.events.select(["user_id", "timestamp", "action"])
LABELS = SIMULATION.labels[:130]

USAGE = """
[[usage]]
path = "usage"
user_id = "user_id"
timestamp = "timestamp"
action = "action"
"""


def toml(tasks=("expert",), skills='network = "none"', rest="", dated=False):
    date = 'date = "date"\n' if dated else ""
    labels = (f'[[labels]]\npath = "{task}.csv"\nuser_id = "user_id"\nlabel = "label"\n{date}' for task in tasks)
    return f"{USAGE}{''.join(labels)}[skills]\n{skills}\n{rest}"


def write_events(project, events, name="events"):
    (project.root / "usage").mkdir(exist_ok=True)
    pq.write_table(events, project.root / "usage" / f"{name}.parquet")


def write_labels(project, labels, task="expert"):
    pyarrow.csv.write_csv(labels, project.root / f"{task}.csv")


def relabelled(values):
    return LABELS.set_column(1, "label", pa.array(values))


def reopened(project, text):
    (project.root / "prowess.toml").write_text(text)
    return Project(project.root)


def run(project, *stages, alone=False):
    run_stages(project, select(project.config, stages or ["score"], alone))


def rows(project, table, **equal):
    found = project.lake.read(table).to_pylist()
    return [row for row in found if all(row[name] == value for name, value in equal.items())]
