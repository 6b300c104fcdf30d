from dataclasses import replace

import numpy as np

from pipeline.skills import study
from pipeline.skills.tables import CHAMPIONS, LEADERBOARD
from tests.pipeline.skills.projects import LABELS, relabelled, rows, run, write_labels
from training.skills.study import GRIDS


def test_table_2_resumes_and_never_moves_the_champion(project, monkeypatch):
    monkeypatch.setitem(GRIDS, "quick", replace(GRIDS["quick"], network=replace(GRIDS["quick"].network, steps=2)))
    champions, trials = rows(project, CHAMPIONS), study.trials(project)
    assert (len(trials), sum("BiRNN" in trial for trial in trials)) == (33, 12)
    models = ["uni-SVM", "1,2-gram-tfidf-LR", "util2vec-GBDT", "s-ATT-BiRNN (a2v fixed)"]
    for model in models:
        study.run_trial(project, f"expert: {model}")
    assert set(trials) - set(study.trials(project)) == {f"expert: {model}" for model in models}

    study.finish(project)
    results = {row["model"]: row for row in rows(project, LEADERBOARD, source="study", champion=False)}
    assert list(results) == models
    assert results["1,2-gram-tfidf-LR"]["validation"] > max(results["uni-SVM"]["validation"], 0.8)
    assert results["uni-SVM"]["test_standard_error"] > 0
    assert {"C", "ratio"} <= set(project.tracking.client.get_run(results["uni-SVM"]["run_id"]).data.params)
    assert rows(project, CHAMPIONS) == champions
    assert len(rows(project, LEADERBOARD, champion=True)) == 1


def test_new_graded_labels_give_figure_4_afresh(project):
    study.run_trial(project, "expert: uni-LR")
    write_labels(project, relabelled(3 * np.array(LABELS["label"]) + np.arange(len(LABELS)) % 2))
    run(project, "ingest_labels")
    assert len(study.trials(project)) == 1 + 7 + 4
    for model in ("guess", "1,2-gram-tfidf-regression"):
        study.run_trial(project, f"expert: {model}")
    study.finish(project)
    guess, regression = rows(project, LEADERBOARD, source="study", metric="mse")
    assert regression["validation"] < 0.8 * guess["validation"]
