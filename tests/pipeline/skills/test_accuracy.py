import pyarrow.csv
from sklearn.metrics import roc_auc_score

from pipeline.skills.tables import SCORES
from tests.pipeline.skills.projects import rows, run

CONFIG = """
[[usage]]
path = "{folder}/events.csv.gz"
user_id = "user_id"
session_id = "session_id"
timestamp = "timestamp"
action = "action"

[[labels]]
path = "{folder}/labels.csv"
user_id = "user_id"
label = "label"

[skills]
network = "none"
"""


def test_a_hundred_labels_tell_unix_experts_from_novices(make_project, in_process, real_data):
    folder = real_data / "skills" / "unix"
    project = make_project(CONFIG.format(folder=folder))
    run(project)
    scores = {row["user_id"]: row["score"] for row in rows(project, SCORES)}
    answers = pyarrow.csv.read_csv(folder / "answers.csv").to_pydict()
    assert roc_auc_score(answers["label"], [scores[user] for user in answers["user_id"]]) >= 0.95
